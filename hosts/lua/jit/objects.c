#include "hosts/lua/jit/objects.h"

bool swvi_lj_read_thread(const struct lj_reader *reader, uintptr_t at, struct lj_thread *thread)
{
    return (lj_is_narrow(reader) ? swvi_lj_widen_thread(reader, at, thread)
                                 : at && lj_read(reader, thread, at, sizeof *thread)) &&
           thread->type == LJ_THREAD;
}

uint64_t swvi_lj_upvalue(const struct lj_reader *reader, uintptr_t closure, size_t index)
{
    /* The list of cells follows the closure. A cell points to its value. */
    size_t size = lj_reference_size(reader);
    uintptr_t cells = closure + LJ_OFFSET(reader, closure, code) + size;
    uintptr_t cell = lj_reference(reader, cells + index * size);
    return lj_slot(reader, lj_reference(reader, cell + 4 * size));
}

long swvi_lj_read_string(const struct lj_reader *reader, uintptr_t at, char *text, size_t size)
{
    struct lj_string string;
    if (!lj_read_string_header(reader, at, &string))
        return -1;
    size_t kept = string.length < size ? string.length : size - 1;
    if (kept && !lj_read(reader, text, lj_text_of(reader, at), kept))
        return -1;
    text[kept] = '\0';
    return string.length;
}

bool swvi_lj_append_string(const struct lj_reader *reader, char name[static SWVI_NAME_SIZE],
                           uintptr_t at)
{
    struct lj_string string;
    return lj_read_string_header(reader, at, &string) &&
           swvi_name_append_read(name, reader->walk,
                                 reader->unsure ? swv_walk_read_wild : swv_walk_read,
                                 lj_text_of(reader, at), string.length);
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
