#include "hosts/lua/jit/objects.h"

#include "base/util.h"

#define MAX_CODE_LENGTH (1U << 26)

bool swvi_lj_read_thread(const struct lj_reader *reader, uintptr_t at, struct lj_thread *thread)
{
    return at && lj_read(reader, thread, at, sizeof *thread) && thread->type == LJ_THREAD;
}

bool swvi_lj_read_proto(const struct lj_reader *reader, uintptr_t at, struct lj_function *out)
{
    out->closure = out->c_function = 0;
    out->id = LJ_ID_LUA;
    out->code = at + sizeof out->proto;
    return lj_read_object(reader, &out->proto, at, sizeof out->proto) &&
           out->proto.type == LJ_PROTO && out->proto.code_length < MAX_CODE_LENGTH;
}

NOINLINE void swvi_lj_note_proto(const struct lj_reader *reader, const struct lj_function *function)
{
    struct lj_reader exact = lj_exact(reader);
    struct lj_proto proto;
    lj_read_object(&exact, &proto, lj_proto_at(function), sizeof proto);
}

bool swvi_lj_read_closure(const struct lj_reader *reader, uintptr_t at, struct lj_function *out)
{
    struct lj_closure closure;
    if (!lj_read_object(reader, &closure, at, sizeof closure) || closure.type != LJ_FUNCTION)
        return false;
    if (closure.id == LJ_ID_LUA) {
        if (!swvi_lj_read_proto(reader, closure.code - sizeof out->proto, out))
            return false;
    } else {
        out->id = closure.id;
        out->upvalue_count = closure.upvalue_count;
        out->code = closure.code;
        out->c_function = lj_word(reader, at + sizeof closure);
    }
    out->closure = at;
    return true;
}

long swvi_lj_read_string(const struct lj_reader *reader, uintptr_t at, char *text, size_t size)
{
    struct lj_string string;
    if (!lj_read_object(reader, &string, at, sizeof string) || string.type != LJ_STRING)
        return -1;
    size_t kept = string.length < size ? string.length : size - 1;
    if (kept && !lj_read(reader, text, at + sizeof string, kept))
        return -1;
    text[kept] = '\0';
    return string.length;
}

bool swvi_lj_append_string(const struct lj_reader *reader, char name[static SWVI_NAME_SIZE],
                           uintptr_t at)
{
    struct lj_string string;
    return lj_read_object(reader, &string, at, sizeof string) && string.type == LJ_STRING &&
           swvi_name_append_read(name, reader->walk,
                                 reader->unsure ? swv_walk_read_wild : swv_walk_read,
                                 at + sizeof string, string.length);
}

int32_t swvi_lj_line(const struct lj_reader *reader, const struct lj_function *function,
                     uintptr_t pc)
{
    const struct lj_proto *proto = &function->proto;
    if (!lj_has_pc(function, pc) || !proto->lines)
        return 0;
    /* The first instruction is the function's header, which has no entry. */
    size_t done = (pc - function->code) / LJ_INSTRUCTION;
    if (done < 2)
        return proto->first_line;
    size_t width = proto->line_count < 1U << 8 ? 1 : proto->line_count < 1U << 16 ? 2 : 4;
    uint32_t delta = 0;
    if (!lj_read(reader, &delta, proto->lines + (done - 2) * width, width) ||
        delta > proto->line_count)
        return 0;
    return (int32_t)((uint32_t)proto->first_line + delta);
}

uintptr_t swvi_lj_link_distance(const struct lj_reader *reader, uint64_t link)
{
    if (lj_link_type(link) != LJ_LINK_LUA)
        return link & ~(uint64_t)7;
    /* A register that is tried as a link may hold a tagged value, and a fault is slow. */
    uint8_t call[LJ_INSTRUCTION];
    if (link >> 47 || !lj_read(reader, call, link - sizeof call, sizeof call))
        return 0;
    return (call[1] + 2U) * LJ_SLOT;
}
