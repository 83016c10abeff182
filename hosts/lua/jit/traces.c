#include "hosts/lua/jit/traces.h"

#include <string.h>

#include "base/util.h"

#define MAX_TRACES 65536U
#define HINTED_BYTES 64 /* of code that shares a hint */

/* The opcodes of constants. KGC to KKPTR, KNUM and KINT64 have 64 bits. */
enum {
    IR_KGC = 24,
    IR_KNULL = 27,
    IR_KINT64 = 29
};

struct snapshot_record {
    uint32_t first_entry;
    uint16_t first_ir, code_offset;
    uint8_t unused[2], entry_count;
    uint8_t exits; /* keeps changing, and is never read */
};

struct snapshot_entry {
    uint16_t reference;
    uint8_t flags, slot;
};

/* Between the list's address and its length lies a count that changes with each new trace. */
#define LIST_LENGTH_OFFSET 12

struct trace_list {
    uintptr_t at;
    uint32_t length;
};

static bool read_list(const struct lj_reader *reader, uintptr_t global, struct trace_list *list)
{
    uint32_t offset = reader->vm->build.traces;
    return offset && lj_read(reader, &list->at, global + offset, sizeof list->at) &&
           lj_read(reader, &list->length, global + offset + LIST_LENGTH_OFFSET,
                   sizeof list->length) &&
           list->length <= MAX_TRACES;
}

bool swvi_lj_read_trace(const struct lj_reader *reader, uintptr_t at, struct lj_trace *trace)
{
    trace->at = at;
    return lj_read_object(reader, trace, at, sizeof *trace) && trace->type == LJ_TRACE;
}

static bool trace_holds(const struct lj_reader *reader, uintptr_t list, uint32_t number,
                        uintptr_t address, struct lj_trace *trace)
{
    return swvi_lj_read_trace(reader, lj_word(reader, list + number * sizeof list), trace) &&
           address - trace->code < trace->code_size;
}

uintptr_t swvi_lj_trace_at(const struct lj_reader *reader, uintptr_t global, uint32_t number)
{
    struct trace_list list;
    return read_list(reader, global, &list) && number < list.length
               ? lj_word(reader, list.at + number * sizeof list.at)
               : 0;
}

bool swvi_lj_find_trace(const struct lj_reader *reader, uintptr_t global, uintptr_t address,
                        struct lj_trace *trace)
{
    /* The numbers of traces that were found before, by address. Each is checked before use. */
    static uint16_t hints[1024];

    struct trace_list list;
    uint32_t running;
    if (!read_list(reader, global, &list) ||
        !lj_read(reader, &running, global + reader->vm->build.vmstate, sizeof running))
        return false;
    if (running < list.length && trace_holds(reader, list.at, running, address, trace))
        return true;

    /*
     * vmstate did not name the trace, so search the list. The collector overwrites vmstate, and a
     * trace sets it only some way into its code, or on aarch64 never.
     */
    uint16_t *hint = &hints[swvi_hash(0, address / HINTED_BYTES) % ARRAY_LENGTH(hints)];
    uint32_t first = __atomic_load_n(hint, __ATOMIC_RELAXED);
    for (uint32_t i = 0; i < list.length; i++) {
        uint32_t number = (first + i) % list.length;
        if (trace_holds(reader, list.at, number, address, trace)) {
            __atomic_store_n(hint, (uint16_t)number, __ATOMIC_RELAXED);
            return true;
        }
    }
    return false;
}

static bool read_record(const struct lj_reader *reader, const struct lj_trace *trace,
                        unsigned number, struct snapshot_record *record)
{
    return number < trace->snapshot_count &&
           lj_read(reader, record, trace->snapshots + number * sizeof *record,
                   offsetof(struct snapshot_record, exits));
}

unsigned swvi_lj_snapshot_at(const struct lj_reader *reader, const struct lj_trace *trace,
                             uintptr_t address)
{
    unsigned low = 0, high = trace->snapshot_count;
    while (high - low > 1) {
        unsigned middle = (low + high) / 2;
        struct snapshot_record record;
        if (read_record(reader, trace, middle, &record) &&
            (uintptr_t)record.code_offset * LJ_CODE_UNIT <= address - trace->code)
            low = middle;
        else
            high = middle;
    }
    return low;
}

NOINLINE bool swvi_lj_read_function(const struct lj_reader *reader, uintptr_t closure,
                                    uintptr_t code, struct lj_function *function)
{
    return closure ? lj_read_closure(reader, closure, function)
                   : lj_read_proto(reader, code - sizeof function->proto, function);
}

bool swvi_lj_open_snapshot(const struct lj_reader *reader, const struct lj_trace *trace,
                           unsigned number, struct lj_snapshot *snapshot)
{
    struct snapshot_record record;
    if (!read_record(reader, trace, number, &record))
        return false;
    size_t entry_size = sizeof(struct snapshot_entry);
    uintptr_t entries = trace->snapshot_entries + record.first_entry * entry_size;
    uint64_t pc_and_base = lj_word(reader, entries + record.entry_count * entry_size);
    *snapshot = (struct lj_snapshot){.trace = trace,
                                     .entries = entries,
                                     .entry_count = record.entry_count,
                                     .first_ir = record.first_ir,
                                     .base = (unsigned)(pc_and_base & 0xff) + 2,
                                     .pc = (pc_and_base >> 8) + LJ_INSTRUCTION};
    return pc_and_base != 0;
}

bool swvi_lj_read_constant(const struct lj_reader *reader, const struct lj_trace *trace,
                           uint32_t reference, struct lj_constant *constant)
{
    if (reference < trace->lowest_constant || reference >= LJ_FIRST_IR - 1 ||
        !lj_read(reader, constant, trace->ir + reference * sizeof(uint64_t), sizeof *constant))
        return false;
    constant->ir.type &= LJ_IR_TYPE;
    return true;
}

bool swvi_lj_fill_scan(struct lj_scan *scan)
{
    uint32_t left = scan->at < scan->end ? scan->end - scan->at : 0;
    uint32_t count = left < ARRAY_LENGTH(scan->block) ? left : ARRAY_LENGTH(scan->block);
    if (!count ||
        !lj_read(scan->reader, scan->block, scan->trace->ir + scan->at * sizeof *scan->block,
                 count * sizeof *scan->block))
        return false;
    scan->index = 0;
    scan->count = count;
    return true;
}

bool swvi_lj_next_address(struct lj_scan *scan, struct lj_constant *constant)
{
    for (const struct lj_ir *ir; (ir = lj_next_ir(scan));) {
        constant->ir = *ir;
        constant->ir.type &= LJ_IR_TYPE;
        unsigned opcode = ir->opcode;
        if (opcode < IR_KGC || opcode > IR_KINT64 || opcode == IR_KNULL)
            continue;
        if (!(ir = lj_next_ir(scan)))
            break;
        memcpy(&constant->value, ir, sizeof constant->value);
        if (opcode < IR_KNULL)
            return true;
    }
    return false;
}

/* False if the slot's value is known only at run time. */
static bool slot_constant(const struct lj_reader *reader, const struct lj_snapshot *snapshot,
                          unsigned slot, struct lj_constant *constant)
{
    for (unsigned i = 0; i < snapshot->entry_count; i++) {
        struct snapshot_entry entry;
        if (!lj_read(reader, &entry, snapshot->entries + i * sizeof entry, sizeof entry) ||
            entry.slot > slot)
            break;
        if (entry.slot == slot)
            return swvi_lj_read_constant(reader, snapshot->trace, entry.reference, constant);
    }
    return false;
}

/* A trace that serves many closures of a function keeps their prototype among its constants. */
static bool find_proto(const struct lj_reader *reader, const struct lj_trace *trace, uintptr_t pc,
                       struct lj_function *function)
{
    struct lj_constant constant;
    struct lj_scan scan;
    lj_open_scan(&scan, reader, trace, trace->lowest_constant, LJ_FIRST_IR);
    while (swvi_lj_next_address(&scan, &constant)) {
        if (constant.ir.type == LJ_PROTO && constant.value < pc &&
            lj_read_proto(reader, constant.value, function) && lj_has_pc(function, pc))
            return true;
    }
    return lj_read_proto(reader, trace->start_proto, function) && lj_has_pc(function, pc);
}

static bool find_function(const struct lj_reader *reader, const struct lj_snapshot *snapshot,
                          struct lj_function *function)
{
    struct lj_constant constant;
    if (slot_constant(reader, snapshot, snapshot->base - 2, &constant) &&
        constant.ir.type == LJ_FUNCTION)
        return lj_read_closure(reader, constant.value, function) &&
               (function->id != LJ_ID_LUA || lj_has_pc(function, snapshot->pc));
    return find_proto(reader, snapshot->trace, snapshot->pc, function);
}

enum lj_step swvi_lj_step_inlined(const struct lj_reader *reader, struct lj_snapshot *snapshot,
                                  struct lj_frame *frame)
{
    struct lj_constant link, resumed;
    if (!slot_constant(reader, snapshot, snapshot->base - 1, &link))
        return LJ_STEP_BROKEN;
    uintptr_t distance = lj_link_distance(reader, link.value) / LJ_SLOT;
    if (!distance || distance > snapshot->base - 2)
        return LJ_STEP_BROKEN;

    unsigned type = lj_link_type(link.value);
    if (type == LJ_LINK_VARARG) {
        snapshot->base -= (unsigned)distance;
        return LJ_STEP_NOTHING;
    }
    if (!find_function(reader, snapshot, &frame->function))
        return LJ_STEP_BROKEN;
    frame->base = 0;
    frame->pc = snapshot->pc;

    snapshot->pc = type == LJ_LINK_LUA ? link.value : 0;
    if (type == LJ_LINK_CONTINUATION &&
        slot_constant(reader, snapshot, snapshot->base - 3, &resumed))
        snapshot->pc = resumed.value;
    snapshot->base -= (unsigned)distance;
    return LJ_STEP_FRAME;
}

bool swvi_lj_finish_snapshot(const struct lj_reader *reader, const struct lj_snapshot *snapshot,
                             struct lj_frame *frame)
{
    if (!lj_has_pc(&frame->function, snapshot->pc)) {
        /* Only a tail call puts the frame's link, slot 1, into a snapshot. */
        struct snapshot_entry first[2];
        struct lj_function callee;
        if (snapshot->entry_count < 2 || !lj_read(reader, first, snapshot->entries, sizeof first) ||
            first[1].slot != 1 || !find_function(reader, snapshot, &callee))
            return false;
        frame->function = callee;
    }
    frame->pc = snapshot->pc;
    return true;
}
