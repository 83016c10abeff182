/*
 * The objects of LuaJIT 2.1, as far as we read them. The structs and values are those of a build
 * with 64-bit references. The functions here give those of a narrow build (narrow.h) the same form,
 * so nothing else may copy an object or a value directly. All signal-safe.
 *
 * A "C frame" (cframe) is LuaJIT's name for the native frame that each entry into the VM makes. A
 * Lua frame's "base" is the address of its first slot on the Lua stack. The two slots under the
 * base hold the frame's function and its "link", which leads to the caller's frame.
 */
#ifndef SWV_HOSTS_LUA_JIT_OBJECTS_H
#define SWV_HOSTS_LUA_JIT_OBJECTS_H

#include "base/arch.h"
#include <string.h>

#include "base/util.h"
#include "hosts/lua/jit/build.h"
#include "hosts/lua/jit/narrow.h"
#include "hosts/lua/memo.h"
#include "hosts/lua/name.h"

/* clang-format off */
#include ARCH_HEADER(hosts/lua/jit, cframe.h)
/* clang-format on */

enum lj_type {
    LJ_LIGHT_USERDATA = 3,
    LJ_STRING = 4,
    LJ_THREAD = 6,
    LJ_PROTO = 7,
    LJ_FUNCTION = 8,
    LJ_TRACE = 9,
    LJ_CDATA = 10,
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

#define LJ_MIN_STRING_SIZE 16 /* of the header, in any build */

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

static inline bool lj_is_narrow(const struct lj_reader *reader)
{
    return UNLIKELY(reader->vm->build.is_narrow);
}

/*
 * Whether a thread, which must be live, is a narrow build's. In any other, these two bytes are the
 * top of an address.
 */
static inline bool lj_is_narrow_thread(const void *state)
{
    const struct lj_narrow_thread *thread = state;
    return thread->type == LJ_THREAD && thread->id == LJ_ID_C;
}

static inline size_t lj_reference_size(const struct lj_reader *reader)
{
    return lj_is_narrow(reader) ? sizeof(uint32_t) : sizeof(uintptr_t);
}

/* How many slots under a frame's base hold its function and its link. */
static inline unsigned lj_frame_slots(const struct lj_reader *reader)
{
    return lj_is_narrow(reader) ? 1 : 2;
}

static inline size_t lj_proto_size(const struct lj_reader *reader)
{
    return lj_is_narrow(reader) ? sizeof(struct lj_narrow_proto) : sizeof(struct lj_proto);
}

/* The offset of a field that both forms of a struct have. */
#define LJ_OFFSET(reader, name, field)                               \
    (lj_is_narrow(reader) ? offsetof(struct lj_narrow_##name, field) \
                          : offsetof(struct lj_##name, field))

/* For a value that was copied from the VM's memory. */
static inline uint64_t lj_value(const struct lj_reader *reader, uint64_t copied)
{
    return lj_is_narrow(reader) ? swvi_lj_widen_value(copied) : copied;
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

/* These check the object's type. */
static ALWAYS_INLINE bool lj_read_closure_header(const struct lj_reader *reader, uintptr_t at,
                                                 struct lj_closure *out)
{
    return (lj_is_narrow(reader) ? swvi_lj_widen_closure(reader, at, out)
                                 : lj_read_object(reader, out, at, sizeof *out)) &&
           out->type == LJ_FUNCTION;
}

static ALWAYS_INLINE bool lj_read_proto_header(const struct lj_reader *reader, uintptr_t at,
                                               struct lj_proto *out)
{
    return (lj_is_narrow(reader) ? swvi_lj_widen_proto(reader, at, out)
                                 : lj_read_object(reader, out, at, sizeof *out)) &&
           out->type == LJ_PROTO && out->code_length < LJ_MAX_CODE_LENGTH;
}

static inline bool lj_read_string_header(const struct lj_reader *reader, uintptr_t at,
                                         struct lj_string *out)
{
    return (lj_is_narrow(reader) ? swvi_lj_widen_string(reader, at, out)
                                 : lj_read_object(reader, out, at, sizeof *out)) &&
           out->type == LJ_STRING;
}

static ALWAYS_INLINE bool lj_read_table(const struct lj_reader *reader, uintptr_t at,
                                        struct lj_table *out)
{
    return (lj_is_narrow(reader) ? swvi_lj_widen_table(reader, at, out)
                                 : lj_read_object(reader, out, at, sizeof *out)) &&
           out->type == LJ_TABLE;
}

static inline bool lj_read_nodes(const struct lj_reader *reader, struct lj_node *nodes,
                                 uintptr_t at, size_t count)
{
    if (!lj_read(reader, nodes, at, count * sizeof *nodes))
        return false;
    for (size_t i = 0; lj_is_narrow(reader) && i < count; i++) {
        nodes[i].value = swvi_lj_widen_value(nodes[i].value);
        nodes[i].key = swvi_lj_widen_value(nodes[i].key);
        nodes[i].next = (uint32_t)nodes[i].next;
    }
    return true;
}

/* The type of any object, or 0. */
static inline uint8_t lj_type_of(const struct lj_reader *reader, uintptr_t object)
{
    uint8_t type;
    return object && lj_read(reader, &type, object + LJ_OFFSET(reader, closure, type), sizeof type)
               ? type
               : 0;
}

static inline uintptr_t lj_text_of(const struct lj_reader *reader, uintptr_t string)
{
    return string + reader->vm->build.string_size;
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
    return lj_read_slots(reader, &value, from, sizeof value) ? lj_value(reader, value) : 0;
}

/* Returns 0 if the word is unreadable. */
static inline uintptr_t lj_word(const struct lj_reader *reader, uintptr_t from)
{
    uintptr_t word;
    return lj_read(reader, &word, from, sizeof word) ? word : 0;
}

/* Reads a field that refers to an object, or into one. Returns 0 if it is unreadable. */
static inline uintptr_t lj_reference(const struct lj_reader *reader, uintptr_t from)
{
    uint32_t half;
    if (!lj_is_narrow(reader))
        return lj_word(reader, from);
    return lj_read(reader, &half, from, sizeof half) ? half : 0;
}

/* A C closure's function lies here, and then its upvalues. */
static inline uintptr_t lj_c_function_at(const struct lj_reader *reader, uintptr_t closure)
{
    return closure + (lj_is_narrow(reader) ? sizeof(struct lj_narrow_closure) + sizeof(uint32_t)
                                           : sizeof(struct lj_closure));
}

/* The value of a Lua closure's upvalue, or 0. */
uint64_t swvi_lj_upvalue(const struct lj_reader *reader, uintptr_t closure, size_t index);

/* The registry, as a value. */
static inline uint64_t lj_registry(const struct lj_reader *reader, uintptr_t global)
{
    return lj_value(reader, lj_word(reader, global + reader->vm->build.registry));
}

static inline uintptr_t lj_cframe_thread(const struct lj_reader *reader, uintptr_t cframe)
{
    return lj_reference(reader, cframe + LJ_OFFSET(reader, cframe, thread));
}

static inline uintptr_t lj_cframe_pc(const struct lj_reader *reader, uintptr_t cframe)
{
    return lj_reference(reader, cframe + LJ_OFFSET(reader, cframe, pc));
}

/* The base of the frame that a trace is running in, or 0. */
static inline uintptr_t lj_jit_base(const struct lj_reader *reader, uintptr_t global)
{
    return lj_reference(reader, global + reader->vm->build.jit_base);
}

struct lj_function {
    uintptr_t closure; /* 0 where a trace knows only the prototype */
    uintptr_t code;
    uintptr_t c_function;
    uint8_t id;
    uint8_t upvalue_count; /* of a C function */
    struct lj_proto proto; /* set only for a Lua function */
};

static inline uintptr_t lj_proto_at(const struct lj_reader *reader,
                                    const struct lj_function *function)
{
    return function->code - lj_proto_size(reader);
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
               ? lj_reference(reader, proto->constants - (number + 1) * lj_reference_size(reader))
               : 0;
}

bool swvi_lj_read_thread(const struct lj_reader *reader, uintptr_t at, struct lj_thread *thread);

static ALWAYS_INLINE bool lj_read_proto(const struct lj_reader *reader, uintptr_t at,
                                        struct lj_function *out)
{
    out->closure = out->c_function = 0;
    out->id = LJ_ID_LUA;
    out->code = at + lj_proto_size(reader);
    return lj_read_proto_header(reader, at, &out->proto);
}

static ALWAYS_INLINE bool lj_read_closure(const struct lj_reader *reader, uintptr_t at,
                                          struct lj_function *out)
{
    struct lj_closure closure;
    if (!lj_read_closure_header(reader, at, &closure))
        return false;
    if (closure.id == LJ_ID_LUA) {
        if (!lj_read_proto(reader, closure.code - lj_proto_size(reader), out))
            return false;
    } else {
        out->id = closure.id;
        out->upvalue_count = closure.upvalue_count;
        out->code = closure.code;
        out->c_function = lj_word(reader, lj_c_function_at(reader, at));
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
    return (call[1] + lj_frame_slots(reader)) * LJ_SLOT;
}

#endif
