#include "hosts/lua/jit/narrow.h"

#include "hosts/lua/jit/traces.h"

#define TYPE_AT offsetof(struct lj_narrow_closure, type)
#define LINK_AT offsetof(struct lj_narrow_closure, unused)
#define LOWEST_TAG 0xfffe0000U /* below it, the upper half of a value is that of a number */

/* As lj_read_object. */
static ALWAYS_INLINE bool read_object(const struct lj_reader *reader, void *to, uintptr_t at,
                                      uint32_t size)
{
    const size_t rest = LINK_AT + sizeof(uint32_t);
    char *bytes = to;
    if (!reader->exact)
        return at && lj_read(reader, to, at, size);
    return at && lj_read(reader, bytes + TYPE_AT, at + TYPE_AT, LINK_AT - TYPE_AT) &&
           lj_read(reader, bytes + rest, at + rest, size - rest);
}

bool swvi_lj_widen_thread(const struct lj_reader *reader, uintptr_t at, struct lj_thread *out)
{
    struct lj_narrow_thread thread;
    if (!at || !lj_read(reader, &thread, at, sizeof thread))
        return false;
    *out = (struct lj_thread){.type = thread.type,
                              .status = thread.status,
                              .global = thread.global,
                              .base = thread.base,
                              .top = thread.top,
                              .stack_end = thread.stack_end,
                              .stack = thread.stack,
                              .cframe = thread.cframe};
    return true;
}

bool swvi_lj_widen_closure(const struct lj_reader *reader, uintptr_t at, struct lj_closure *out)
{
    struct lj_narrow_closure closure;
    if (!read_object(reader, &closure, at, sizeof closure))
        return false;
    *out = (struct lj_closure){.type = closure.type,
                               .id = closure.id,
                               .upvalue_count = closure.upvalue_count,
                               .environment = closure.environment,
                               .code = closure.code};
    return true;
}

bool swvi_lj_widen_proto(const struct lj_reader *reader, uintptr_t at, struct lj_proto *out)
{
    struct lj_narrow_proto proto;
    if (!read_object(reader, &proto, at, sizeof proto))
        return false;
    *out = (struct lj_proto){.type = proto.type,
                             .parameter_count = proto.parameter_count,
                             .code_length = proto.code_length,
                             .constants = proto.constants,
                             .upvalue_list = proto.upvalue_list,
                             .constant_count = proto.constant_count,
                             .number_count = proto.number_count,
                             .size = proto.size,
                             .upvalue_count = proto.upvalue_count,
                             .flags = proto.flags,
                             .chunk_name = proto.chunk_name,
                             .first_line = proto.first_line,
                             .line_count = proto.line_count,
                             .lines = proto.lines,
                             .upvalue_names = proto.upvalue_names,
                             .local_names = proto.local_names};
    return true;
}

/* The header grew in 2020, but it always ends with the length. */
bool swvi_lj_widen_string(const struct lj_reader *reader, uintptr_t at, struct lj_string *out)
{
    uint8_t header[sizeof *out];
    size_t size = reader->vm->build.string_size;
    if (!at || !lj_read(reader, header + TYPE_AT, at + TYPE_AT, size - TYPE_AT))
        return false;
    out->type = header[TYPE_AT];
    memcpy(&out->length, header + size - sizeof out->length, sizeof out->length);
    return true;
}

bool swvi_lj_widen_table(const struct lj_reader *reader, uintptr_t at, struct lj_table *out)
{
    struct lj_narrow_table table;
    if (!read_object(reader, &table, at, sizeof table))
        return false;
    *out = (struct lj_table){.type = table.type,
                             .array = table.array,
                             .metatable = table.metatable,
                             .nodes = table.nodes,
                             .array_size = table.array_size,
                             .node_mask = table.node_mask};
    return true;
}

/* The counts that follow `loop_offset` keep changing, so the struct's padding is not read. */
bool swvi_lj_widen_trace(const struct lj_reader *reader, uintptr_t at, struct lj_trace *out)
{
    struct lj_narrow_trace trace;
    if (!read_object(reader, &trace, at,
                     offsetof(struct lj_narrow_trace, loop_offset) + sizeof trace.loop_offset))
        return false;
    if (reader->vm->build.snapshot_form == LJ_SNAPSHOTS_SHORT)
        trace.snapshot_count = trace.short_snapshot_count;
    *out = (struct lj_trace){.at = at,
                             .type = trace.type,
                             .snapshot_count = trace.snapshot_count,
                             .ir_end = trace.ir_end,
                             .ir = trace.ir,
                             .lowest_constant = trace.lowest_constant,
                             .snapshots = trace.snapshots,
                             .snapshot_entries = trace.snapshot_entries,
                             .start_proto = trace.start_proto,
                             .start_instruction = trace.start_instruction,
                             .code_size = trace.code_size,
                             .code = trace.code,
                             .loop_offset = trace.loop_offset};
    return true;
}

/* The lower half of nil, false and true is left over from some other value. */
uint64_t swvi_lj_widen_value(uint64_t value)
{
    uint32_t tag = (uint32_t)(value >> 32), type = ~tag;
    if (tag < LOWEST_TAG)
        return value;
    if (type < LJ_LIGHT_USERDATA)
        return ~((uint64_t)type << 47);
    return lj_tagged((uint32_t)value, type <= LJ_USERDATA ? type : LJ_LIGHT_USERDATA);
}
