#include "hosts/lua/jit/traces.h"

#include <string.h>

#include "base/util.h"

#define MAX_TRACES 65536U
#define HINTED_BYTES 64 /* of code that shares a hint */

/* Of constants, KGC to KKPTR, KNUM and KINT64 have 64 bits; but in a narrow build only the last
 * two. */
enum {
    IR_LOOP = 17,
    IR_KGC = 24,
    IR_KNULL = 27,
    IR_KINT64 = 29,
    OLD_IR_ATAN2 = 49,
    OLD_IR_FREF = 63,
    OLD_IR_ASTORE = 73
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

#define ENTRY_IS_FRAME 1 /* among its flags */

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
    return (lj_is_narrow(reader) ? swvi_lj_widen_trace(reader, at, trace)
                                 : lj_read_object(reader, trace, at, sizeof *trace)) &&
           trace->type == LJ_TRACE;
}

static uintptr_t listed_trace(const struct lj_reader *reader, uintptr_t list, uint32_t number)
{
    return lj_reference(reader, list + number * lj_reference_size(reader));
}

static bool trace_holds(const struct lj_reader *reader, uintptr_t list, uint32_t number,
                        uintptr_t address, struct lj_trace *trace)
{
    return swvi_lj_read_trace(reader, listed_trace(reader, list, number), trace) &&
           address - trace->code < trace->code_size;
}

uintptr_t swvi_lj_trace_at(const struct lj_reader *reader, uintptr_t global, uint32_t number)
{
    struct trace_list list;
    return read_list(reader, global, &list) && number < list.length
               ? listed_trace(reader, list.at, number)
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

/* The records of older builds. Their last byte is not read either. */
static NOINLINE bool read_old_record(const struct lj_reader *reader, const struct lj_trace *trace,
                                     unsigned number, struct snapshot_record *record)
{
    uint16_t halves[6] = {0};
    bool is_short = reader->vm->build.snapshot_form == LJ_SNAPSHOTS_SHORT;
    const uint16_t *rest =
        halves + (is_short ? 1 : 2); /* the IR, two sizes, the count of entries */
    if (!lj_read(reader, halves, trace->snapshots + (uintptr_t)number * (is_short ? 8 : 12),
                 is_short ? 7 : 9))
        return false;
    *record = (struct snapshot_record){.first_entry =
                                           halves[0] | (is_short ? 0 : (uint32_t)halves[1] << 16),
                                       .first_ir = rest[0],
                                       .entry_count = (uint8_t)rest[2]};
    return true;
}

static bool read_record(const struct lj_reader *reader, const struct lj_trace *trace,
                        unsigned number, struct snapshot_record *record)
{
    if (number >= trace->snapshot_count)
        return false;
    if (UNLIKELY(reader->vm->build.snapshot_form != LJ_SNAPSHOTS_PLACED))
        return read_old_record(reader, trace, number, record);
    return lj_read(reader, record, trace->snapshots + number * sizeof *record,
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

unsigned swvi_lj_loop_snapshot(const struct lj_reader *reader, const struct lj_trace *trace)
{
    if (reader->vm->build.snapshot_form == LJ_SNAPSHOTS_PLACED)
        return swvi_lj_snapshot_at(reader, trace, trace->code + trace->loop_offset);
    struct snapshot_record record;
    struct lj_ir ir;
    for (unsigned number = trace->snapshot_count; trace->loop_offset && number--;)
        if (read_record(reader, trace, number, &record) &&
            swvi_lj_read_ir(reader, trace, record.first_ir, &ir, 1) && ir.opcode == IR_LOOP)
            return number;
    return 0;
}

NOINLINE bool swvi_lj_read_function(const struct lj_reader *reader, uintptr_t closure,
                                    uintptr_t code, struct lj_function *function)
{
    return closure ? lj_read_closure(reader, closure, function)
                   : lj_read_proto(reader, code - lj_proto_size(reader), function);
}

static bool read_entry(const struct lj_reader *reader, const struct lj_snapshot *snapshot,
                       unsigned index, struct snapshot_entry *entry)
{
    return index < snapshot->entry_count &&
           lj_read(reader, entry, snapshot->entries + index * sizeof *entry, sizeof *entry);
}

/* In a narrow build: the next of the words that follow the entries. */
static uintptr_t take_word(const struct lj_reader *reader, struct lj_snapshot *snapshot)
{
    return lj_reference(reader,
                        snapshot->entries + (snapshot->entry_count + snapshot->next_link++) *
                                                sizeof(struct snapshot_entry));
}

/* The innermost frame is the last that has an entry. */
static bool open_narrow_snapshot(const struct lj_reader *reader, struct lj_snapshot *snapshot)
{
    struct snapshot_entry entry;
    for (unsigned i = snapshot->entry_count; !snapshot->depth && i--;) {
        if (!read_entry(reader, snapshot, i, &entry))
            return false;
        snapshot->depth = entry.flags & ENTRY_IS_FRAME ? entry.slot : 0;
    }
    snapshot->pc = take_word(reader, snapshot) + LJ_INSTRUCTION;
    return snapshot->pc != LJ_INSTRUCTION;
}

bool swvi_lj_open_snapshot(const struct lj_reader *reader, const struct lj_trace *trace,
                           unsigned number, struct lj_snapshot *snapshot)
{
    struct snapshot_record record;
    if (!read_record(reader, trace, number, &record))
        return false;
    size_t entry_size = sizeof(struct snapshot_entry);
    uintptr_t entries = trace->snapshot_entries + record.first_entry * entry_size;
    *snapshot = (struct lj_snapshot){.trace = trace,
                                     .entries = entries,
                                     .entry_count = record.entry_count,
                                     .first_ir = record.first_ir};
    if (lj_is_narrow(reader))
        return open_narrow_snapshot(reader, snapshot);
    uint64_t pc_and_base = lj_word(reader, entries + record.entry_count * entry_size);
    snapshot->depth = (unsigned)(pc_and_base & 0xff);
    snapshot->pc = (pc_and_base >> 8) + LJ_INSTRUCTION;
    return pc_and_base != 0;
}

/* ATAN2 has since gone, and two operations have come. It is read as the one before it. */
static uint8_t renumbered(uint8_t old)
{
    return (uint8_t)(old >= OLD_IR_ASTORE                        ? old + 1
                     : old >= OLD_IR_ATAN2 && old <= OLD_IR_FREF ? old - 1
                                                                 : old);
}

bool swvi_lj_read_ir(const struct lj_reader *reader, const struct lj_trace *trace,
                     uint32_t reference, struct lj_ir *ir, uint32_t count)
{
    if (!lj_read(reader, ir, trace->ir + reference * sizeof *ir, count * sizeof *ir))
        return false;
    /* Among constants, an entry may be half of a value. */
    for (uint32_t i = 0; reader->vm->build.has_old_ir && reference >= LJ_FIRST_IR && i < count; i++)
        ir[i].opcode = renumbered(ir[i].opcode);
    return true;
}

static bool is_narrow_address(const struct lj_reader *reader, const struct lj_ir *ir)
{
    return lj_is_narrow(reader) && ir->opcode >= IR_KGC && ir->opcode < IR_KNULL;
}

static uint32_t operands_of(const struct lj_ir *ir)
{
    return (uint32_t)ir->right << 16 | ir->left;
}

bool swvi_lj_read_constant(const struct lj_reader *reader, const struct lj_trace *trace,
                           uint32_t reference, struct lj_constant *constant)
{
    if (reference < trace->lowest_constant || reference >= LJ_FIRST_IR - 1 ||
        !lj_read(reader, constant, trace->ir + reference * sizeof(uint64_t), sizeof *constant))
        return false;
    constant->ir.type &= LJ_IR_TYPE;
    if (is_narrow_address(reader, &constant->ir))
        constant->value = operands_of(&constant->ir);
    return true;
}

bool swvi_lj_fill_scan(struct lj_scan *scan)
{
    uint32_t left = scan->at < scan->end ? scan->end - scan->at : 0;
    uint32_t count = left < ARRAY_LENGTH(scan->block) ? left : ARRAY_LENGTH(scan->block);
    if (!count || !swvi_lj_read_ir(scan->reader, scan->trace, scan->at, scan->block, count))
        return false;
    scan->index = 0;
    scan->count = count;
    return true;
}

/* The next constant that is an address, or a number of 64 bits. */
static ALWAYS_INLINE bool next_word(struct lj_scan *scan, struct lj_constant *constant)
{
    for (const struct lj_ir *ir; (ir = lj_next_ir(scan));) {
        constant->ir = *ir;
        constant->ir.type &= LJ_IR_TYPE;
        unsigned opcode = ir->opcode;
        if (opcode < IR_KGC || opcode > IR_KINT64 || opcode == IR_KNULL)
            continue;
        if (is_narrow_address(scan->reader, ir)) {
            constant->value = operands_of(ir);
            return true;
        }
        if (!(ir = lj_next_ir(scan)))
            break;
        memcpy(&constant->value, ir, sizeof constant->value);
        return true;
    }
    return false;
}

bool swvi_lj_next_address(struct lj_scan *scan, struct lj_constant *constant)
{
    while (next_word(scan, constant))
        if (constant->ir.opcode < IR_KNULL)
            return true;
    return false;
}

/* False if the slot's value is known only at run time. */
static bool slot_constant(const struct lj_reader *reader, const struct lj_snapshot *snapshot,
                          unsigned slot, struct lj_constant *constant)
{
    struct snapshot_entry entry;
    for (unsigned i = 0; read_entry(reader, snapshot, i, &entry) && entry.slot <= slot; i++) {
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

bool swvi_lj_has_constant(const struct lj_reader *reader, const struct lj_trace *trace,
                          uintptr_t address)
{
    struct lj_constant constant;
    struct lj_scan scan;
    lj_open_scan(&scan, reader, trace, trace->lowest_constant, LJ_FIRST_IR);
    while (next_word(&scan, &constant))
        if (constant.value == address)
            return true;
    return false;
}

static bool find_function(const struct lj_reader *reader, const struct lj_snapshot *snapshot,
                          struct lj_function *function)
{
    struct lj_constant constant;
    if (slot_constant(reader, snapshot, snapshot->depth, &constant) &&
        constant.ir.type == LJ_FUNCTION)
        return lj_read_closure(reader, constant.value, function) &&
               (function->id != LJ_ID_LUA || lj_has_pc(function, snapshot->pc));
    return find_proto(reader, snapshot->trace, snapshot->pc, function);
}

/* Returns the link of the snapshot's frame, or 0. Sets the pc of a continuation's caller. */
static uint64_t take_link(const struct lj_reader *reader, struct lj_snapshot *snapshot,
                          uintptr_t *resumed)
{
    struct lj_constant constant;
    if (lj_is_narrow(reader)) {
        uint64_t link = take_word(reader, snapshot);
        *resumed = lj_link_type(link) == LJ_LINK_CONTINUATION ? take_word(reader, snapshot) : 0;
        return link;
    }
    uint64_t link =
        slot_constant(reader, snapshot, snapshot->depth + 1, &constant) ? constant.value : 0;
    *resumed = lj_link_type(link) == LJ_LINK_CONTINUATION &&
                       slot_constant(reader, snapshot, snapshot->depth - 1, &constant)
                   ? constant.value
                   : 0;
    return link;
}

enum lj_step swvi_lj_step_inlined(const struct lj_reader *reader, struct lj_snapshot *snapshot,
                                  struct lj_frame *frame)
{
    uintptr_t resumed;
    uint64_t link = take_link(reader, snapshot, &resumed);
    uintptr_t distance = link ? lj_link_distance(reader, link) / LJ_SLOT : 0;
    if (!distance || distance > snapshot->depth)
        return LJ_STEP_BROKEN;

    unsigned type = lj_link_type(link);
    if (type == LJ_LINK_VARARG) {
        snapshot->depth -= (unsigned)distance;
        return LJ_STEP_NOTHING;
    }
    if (!find_function(reader, snapshot, &frame->function))
        return LJ_STEP_BROKEN;
    frame->base = 0;
    frame->pc = snapshot->pc;
    snapshot->pc = type == LJ_LINK_LUA ? link : resumed;
    snapshot->depth -= (unsigned)distance;
    return LJ_STEP_FRAME;
}

bool swvi_lj_finish_snapshot(const struct lj_reader *reader, const struct lj_snapshot *snapshot,
                             struct lj_frame *frame)
{
    if (!lj_has_pc(&frame->function, snapshot->pc)) {
        /* A tail call puts the slot of the frame's link into a snapshot, as a frame's. */
        unsigned slot = lj_frame_slots(reader) - 1;
        struct snapshot_entry link;
        struct lj_function callee;
        if (!read_entry(reader, snapshot, slot, &link) || link.slot != slot ||
            !(link.flags & ENTRY_IS_FRAME) || !find_function(reader, snapshot, &callee))
            return false;
        frame->function = callee;
    }
    frame->pc = snapshot->pc;
    return true;
}
