/*
 * The objects of LuaJIT 2.1 with 64-bit references, as far as we read them. All signal-safe.
 *
 * A "C frame" (cframe) is LuaJIT's name for the native frame that each entry into the VM makes. A
 * Lua frame's "base" is the address of its first slot on the Lua stack. The two slots under the
 * base hold the frame's function and its "link", which leads to the caller's frame.
 */
#ifndef SWV_HOSTS_LUA_JIT_OBJECTS_H
#define SWV_HOSTS_LUA_JIT_OBJECTS_H

#include "base/arch.h"
#include "base/util.h"
#include "hosts/lua/jit/build.h"
#include "hosts/lua/memo.h"
#include "hosts/lua/name.h"

/* clang-format off */
#include ARCH_HEADER(hosts/lua/jit, cframe.h)
/* clang-format on */

enum lj_type {
    LJ_STRING = 4,
    LJ_THREAD = 6,
    LJ_PROTO = 7,
    LJ_FUNCTION = 8,
    LJ_TRACE = 9,
    LJ_TABLE = 11,
    LJ_USERDATA = 12
};

#define LJ_SLOT ((uintptr_t)8)
#define LJ_INSTRUCTION ((uintptr_t)4)

struct lj_thread {
    uint8_t header[9], type, unused0, status, unused1[4];
    uintptr_t global, unused2, base, top, stack_end, stack, unused3[2], cframe;
};

enum {
    LJ_ID_LUA = 0,
    LJ_ID_C = 1 /* higher ones are built-in functions */
};

struct lj_closure {
    uint8_t header[9], type, id, upvalue_count, unused1[4];
    uintptr_t environment, unused2, code;
};
/* A C function's address follows, or a Lua function's upvalues. */

struct lj_proto {
    uint8_t header[9], type, parameter_count, unused1;
    uint32_t code_length;
    uintptr_t unused2[2], constants, upvalue_list;
    uint32_t constant_count, number_count, size;
    uint8_t upvalue_count, flags, unused3[2];
    uintptr_t chunk_name;
    int32_t first_line; /* -1 in the built-in functions that are bytecode */
    uint32_t line_count;
    uintptr_t lines, upvalue_names, local_names;
};
/* The bytecode follows. */

#define LJ_MAX_CODE_LENGTH (1U << 26)
#define LJ_PROTO_VARARG 2 /* the one flag that never changes */

struct lj_string {
    uint8_t header[9], type, unused1[2];
    uint32_t id, unused2, length;
};

struct lj_table {
    uint8_t header[9], type, unused1[6];
    uintptr_t array, unused2;
    uintptr_t metatable; /* a userdata's metatable is at the same offset */
    uintptr_t nodes;
    uint32_t array_size, node_mask;
};

struct lj_node {
    uint64_t value, key;
    uintptr_t next;
};

#define LJ_CFRAME_FLAGS ((uintptr_t)3) /* in the low bits of a pointer to a C frame */

/*
 * The low bits of a link. A link to a Lua caller is the pc to return to. The upper bits of any
 * other link are the distance to the caller's base.
 */
enum lj_link {
    LJ_LINK_LUA = 0,
    LJ_LINK_C = 1,
    LJ_LINK_CONTINUATION = 2,
    LJ_LINK_VARARG = 3,
    LJ_LINK_PROTECTED_C = 5
};

static inline unsigned lj_link_type(uint64_t link)
{
    return link & 3 ? (unsigned)link & 7 : LJ_LINK_LUA;
}

static inline uint64_t lj_tagged(uintptr_t object, enum lj_type type)
{
    return (uint64_t)~type << 47 | object;
}

/* The object in a value, or 0 if it is of another type. */
static inline uintptr_t lj_object(uint64_t value, enum lj_type type)
{
    return ~value >> 47 == type ? value & (((uint64_t)1 << 47) - 1) : 0;
}

/*
 * The functions and links of a thread's frames lead to live objects, unless its stack is being
 * moved. Registers, other slots, and C frames that are not yet filled may lead anywhere.
 */
struct lj_reader {
    swv_walk *walk;
    const struct lj_vm *vm;
    bool unsure;                /* addresses may be garbage */
    bool exact;                 /* a memo will depend on what is read: see lj_read_object */
    struct swvi_window *moving; /* NULL unless a Lua stack may have been freed */
};

static inline bool lj_read(const struct lj_reader *reader, void *to, uintptr_t from, size_t length)
{
    return reader->unsure ? swv_walk_read_wild(reader->walk, to, from, length)
                          : swv_walk_read(reader->walk, to, from, length);
}

static inline struct lj_reader lj_unsure(const struct lj_reader *reader)
{
    return (struct lj_reader){reader->walk, reader->vm, true, reader->exact, reader->moving};
}

static inline struct lj_reader lj_exact(const struct lj_reader *reader)
{
    return (struct lj_reader){reader->walk, reader->vm, reader->unsure, true, reader->moving};
}

/*
 * Reads the start of an object, from its type on. The collector keeps changing the mark before the
 * type, and in all but strings a link that follows the first 24 bytes. Neither is read of a string,
 * or by an exact reader. Otherwise the copy is of whole words, which are quicker to load again.
 */
static inline bool lj_read_object(const struct lj_reader *reader, void *to, uintptr_t at,
                                  size_t size)
{
    const size_t type = offsetof(struct lj_string, type), link = 24, rest = link + sizeof at;
    char *bytes = to;
    if (size > link && LIKELY(!reader->exact))
        return at && lj_read(reader, bytes + sizeof at, at + sizeof at, size - sizeof at);
    return at && lj_read(reader, bytes + type, at + type, link - type) &&
           (size <= link || lj_read(reader, bytes + rest, at + rest, size - rest));
}

/* What a memo is about, for swvi_memo_detail. */
enum lj_memo {
    LJ_MEMO_CHUNK = 1,
    LJ_MEMO_FUNCTION,
    LJ_MEMO_BUILTIN,
    LJ_MEMO_CALL,
    LJ_MEMO_MODULE,
    LJ_MEMO_NEARBY,
    LJ_MEMO_POSITION
};

/* For what lies on a Lua stack. */
static inline bool lj_read_slots(const struct lj_reader *reader, void *to, uintptr_t from,
                                 size_t length)
{
    return reader->moving ? swvi_window_read(reader->moving, reader->walk, to, from, length)
                          : lj_read(reader, to, from, length);
}

static inline uint64_t lj_slot(const struct lj_reader *reader, uintptr_t from)
{
    uint64_t value;
    return lj_read_slots(reader, &value, from, sizeof value) ? value : 0;
}

/* Returns 0 if the word is unreadable. */
static inline uintptr_t lj_word(const struct lj_reader *reader, uintptr_t from)
{
    uintptr_t word;
    return lj_read(reader, &word, from, sizeof word) ? word : 0;
}

struct lj_function {
    uintptr_t closure; /* 0 where a trace knows only the prototype */
    uintptr_t code;
    uintptr_t c_function;
    uint8_t id;
    uint8_t upvalue_count; /* of a C function */
    struct lj_proto proto; /* set only for a Lua function */
};

static inline uintptr_t lj_proto_at(const struct lj_function *function)
{
    return function->code - sizeof function->proto;
}

/*
 * A hash of a prototype's fields, for the key of a memo that depends on them. It leaves out those
 * that the compiler changes, and the chunk's name. The pointers all lead into the prototype's own
 * block, so their low halves suffice.
 */
static inline uint64_t lj_shape(const struct lj_proto *proto)
{
    uint64_t small = (unsigned)proto->parameter_count << 16 | (unsigned)proto->upvalue_count << 8 |
                     (proto->flags & LJ_PROTO_VARARG);
    /* The terms do not wait for each other. */
    return swvi_hash(1, (uint64_t)proto->code_length << 32 | small) +
           3 * swvi_hash(2, (uint64_t)proto->constant_count << 32 | proto->number_count) +
           5 * swvi_hash(3, (uint64_t)proto->first_line << 32 | proto->line_count) +
           7 * swvi_hash(4, proto->constants << 32 | (uint32_t)proto->upvalue_list) +
           9 * swvi_hash(5, proto->lines << 32 | proto->size) +
           11 * swvi_hash(6, proto->upvalue_names << 32 | (uint32_t)proto->local_names);
}

/* A function's objects lie in reverse order, below `constants`. Returns 0 if there is none. */
static inline uintptr_t lj_constant_at(const struct lj_reader *reader, const struct lj_proto *proto,
                                       unsigned number)
{
    return number < proto->constant_count
               ? lj_word(reader, proto->constants - (number + 1) * sizeof(uintptr_t))
               : 0;
}

bool swvi_lj_read_thread(const struct lj_reader *reader, uintptr_t at, struct lj_thread *thread);

static ALWAYS_INLINE bool lj_read_proto(const struct lj_reader *reader, uintptr_t at,
                                        struct lj_function *out)
{
    out->closure = out->c_function = 0;
    out->id = LJ_ID_LUA;
    out->code = at + sizeof out->proto;
    return lj_read_object(reader, &out->proto, at, sizeof out->proto) &&
           out->proto.type == LJ_PROTO && out->proto.code_length < LJ_MAX_CODE_LENGTH;
}

static ALWAYS_INLINE bool lj_read_closure(const struct lj_reader *reader, uintptr_t at,
                                          struct lj_function *out)
{
    struct lj_closure closure;
    if (!lj_read_object(reader, &closure, at, sizeof closure) || closure.type != LJ_FUNCTION)
        return false;
    if (closure.id == LJ_ID_LUA) {
        if (!lj_read_proto(reader, closure.code - sizeof out->proto, out))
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

/* Copies what fits, with a NUL. Returns the string's whole length, or -1. */
long swvi_lj_read_string(const struct lj_reader *reader, uintptr_t at, char *text, size_t size);

/* Appends the Lua string at `at`, as swvi_name_append_read does. */
bool swvi_lj_append_string(const struct lj_reader *reader, char name[static SWVI_NAME_SIZE],
                           uintptr_t at);

/* A bytecode pc always points just past the instruction that is running. */
static inline bool lj_has_pc(const struct lj_function *function, uintptr_t pc)
{
    return function->id == LJ_ID_LUA && pc % LJ_INSTRUCTION == 0 &&
           pc - function->code <= function->proto.code_length * LJ_INSTRUCTION;
}

/* The line at a bytecode pc, or 0 if it is not known. */
int32_t swvi_lj_line(const struct lj_reader *reader, const struct lj_function *function,
                     uintptr_t pc);

/* How far the caller's base lies under that of a frame with this link, in bytes; or 0. */
static inline uintptr_t lj_link_distance(const struct lj_reader *reader, uint64_t link)
{
    if (lj_link_type(link) != LJ_LINK_LUA)
        return link & ~(uint64_t)7;
    /* A register that is tried as a link may hold a tagged value, and a fault is slow. */
    uint8_t call[LJ_INSTRUCTION];
    if (link >> 47 || !lj_read(reader, call, link - sizeof call, sizeof call))
        return 0;
    return (call[1] + 2U) * LJ_SLOT;
}

#endif
