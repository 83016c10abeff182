/*
 * A "narrow" build of LuaJIT is one without GC64: its references have 32 bits, a value's type fills
 * its upper half, and a frame's function and link share one slot. These functions read such a
 * build's objects into the structs of objects.h, so that the rest of the host knows one model.
 * They are called through that header. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_NARROW_H
#define SWV_HOSTS_LUA_JIT_NARROW_H

#include <stdbool.h>
#include <stdint.h>

struct lj_reader;
struct lj_thread;
struct lj_closure;
struct lj_proto;
struct lj_string;
struct lj_table;
struct lj_trace;

struct lj_narrow_thread {
    uint8_t header[5], type, id, status;
    uint32_t global, unused1;
    uintptr_t base, top;
    uint32_t stack_end, stack, unused2[2];
    uintptr_t cframe;
};

struct lj_narrow_closure {
    uint8_t header[5], type, id, upvalue_count;
    uint32_t environment, unused, code;
};

struct lj_narrow_proto {
    uint8_t header[5], type, parameter_count, unused1;
    uint32_t code_length, unused2, constants, upvalue_list;
    uint32_t constant_count, number_count, size;
    uint8_t upvalue_count, flags, unused3[2];
    uint32_t chunk_name;
    int32_t first_line;
    uint32_t line_count, lines, upvalue_names, local_names;
};

struct lj_narrow_string {
    uint8_t header[5], type, unused[2];
    uint32_t id; /* what follows depends on the version */
};

struct lj_narrow_table {
    uint8_t header[5], type, unused1[2];
    uint32_t array, unused2, metatable, nodes, array_size, node_mask;
};

struct lj_narrow_trace {
    uint8_t header[5], type;
    uint16_t snapshot_count;
    uint32_t ir_end, unused1;
    uintptr_t ir;
    uint32_t lowest_constant;
    uint16_t short_snapshot_count, unused2; /* where the count was with LJ_SNAPSHOTS_SHORT */
    uintptr_t snapshots, snapshot_entries;
    uint32_t start_proto, unused3, start_instruction, code_size;
    uintptr_t code;
    uint32_t loop_offset;
};

struct lj_narrow_cframe {
    uintptr_t unused1[2];
    int32_t results, unused2;
    uint32_t thread, pc;
    uintptr_t previous;
};

/* The slot under a frame's base. The function has no tag. */
struct lj_narrow_frame {
    uint32_t function, link;
};

bool swvi_lj_widen_thread(const struct lj_reader *reader, uintptr_t at, struct lj_thread *out);
bool swvi_lj_widen_closure(const struct lj_reader *reader, uintptr_t at, struct lj_closure *out);
bool swvi_lj_widen_proto(const struct lj_reader *reader, uintptr_t at, struct lj_proto *out);
bool swvi_lj_widen_string(const struct lj_reader *reader, uintptr_t at, struct lj_string *out);
bool swvi_lj_widen_table(const struct lj_reader *reader, uintptr_t at, struct lj_table *out);
bool swvi_lj_widen_trace(const struct lj_reader *reader, uintptr_t at, struct lj_trace *out);
uint64_t swvi_lj_widen_value(uint64_t value);

#endif
