#include "hosts/lua/jit/stretch.h"

#include <string.h>

#include "base/util.h"

/* Those after IR_RETF hold only if the build has_usual_ir. */
enum {
    IR_GT = 3, /* the last signed comparison */
    IR_EQ = 8,
    IR_NE,
    IR_RETF = 11,
    IR_DIV = 44,
    IR_MOD,
    IR_POW,
    IR_AREF = 56,
    IR_HREFK,
    IR_NEWREF = 59,
    IR_HLOAD = 67,
    IR_SLOAD = 71,
    IR_ALEN = 73,
    IR_SNEW = 79,
    IR_XSNEW,
    IR_TNEW,
    IR_TDUP,
    IR_CNEW,
    IR_CNEWI,
    IR_BUFPUT = 86,
    IR_BUFSTR,
    IR_OBAR = 89,
    IR_CONV = 91,
    IR_TOSTR = 93,
    IR_STRTO,
    IR_CALLN,
    IR_CALLA,
    IR_CALLL,
    IR_CALLS,
    IR_CALLXS
};

enum {
    TYPE_NUMBER = 14,
    TYPE_INT64 = 21
};

/* An allocation that was optimised away has one of these for its register. */
enum {
    REG_SUNK = 0xfd,
    REG_SINK
};

#define MAX_IR 0x10000U

/* Reads the IR forward, a block at a time. */
struct scan {
    const struct lj_reader *reader;
    const struct lj_trace *trace;
    uint32_t at, end, index, count;
    struct lj_ir block[32];
};

static void open_scan(struct scan *scan, const struct lj_reader *reader,
                      const struct lj_trace *trace, uint32_t first, uint32_t end)
{
    scan->reader = reader;
    scan->trace = trace;
    scan->at = first;
    scan->end = end < MAX_IR ? end : MAX_IR;
    scan->index = scan->count = 0;
}

static const struct lj_ir *next_ir(struct scan *scan)
{
    if (scan->at >= scan->end)
        return NULL;
    if (scan->index == scan->count) {
        uint32_t left = scan->end - scan->at;
        scan->index = 0;
        scan->count = left < ARRAY_LENGTH(scan->block) ? left : ARRAY_LENGTH(scan->block);
        if (!lj_read(scan->reader, scan->block, scan->trace->ir + scan->at * sizeof *scan->block,
                     scan->count * sizeof *scan->block))
            return NULL;
    }
    scan->at++;
    return &scan->block[scan->index++];
}

static unsigned work_of(const struct lj_ir *ir)
{
    bool is_sunk = ir->reg == REG_SUNK || ir->reg == REG_SINK;
    bool is_wide = (ir->type & LJ_IR_TYPE) >= TYPE_INT64;
    switch (ir->opcode) {
    case IR_SLOAD:
    case IR_CONV:
        return LJ_WORK_SLOT;
    case IR_DIV:
        return is_wide ? LJ_WORK_OTHER : 0;
    case IR_MOD:
    case IR_POW:
        return LJ_WORK_MATH;
    case IR_NEWREF:
        return is_sunk ? 0 : LJ_WORK_NEW_KEY;
    case IR_ALEN:
        return LJ_WORK_LENGTH;
    case IR_SNEW:
    case IR_XSNEW:
    case IR_BUFPUT:
    case IR_BUFSTR:
    case IR_TOSTR:
        return LJ_WORK_TEXT;
    case IR_TNEW:
    case IR_TDUP:
    case IR_CALLA:
        return is_sunk ? 0 : LJ_WORK_TABLE;
    case IR_CNEW:
        return is_sunk ? 0 : LJ_WORK_STRUCT;
    case IR_CNEWI:
        return is_sunk ? 0 : LJ_WORK_CDATA;
    case IR_OBAR:
        return LJ_WORK_BARRIER;
    case IR_STRTO:
        return LJ_WORK_OTHER;
    case IR_CALLN:
        return (ir->type & LJ_IR_TYPE) == TYPE_NUMBER ? LJ_WORK_BUILTIN : LJ_WORK_ORDER;
    case IR_CALLL:
        return LJ_WORK_NEXT;
    case IR_CALLS:
    case IR_CALLXS:
        return LJ_WORK_BUILTIN;
    default:
        return ir->opcode >= IR_AREF && ir->opcode < IR_ALEN ? LJ_WORK_LOAD : 0;
    }
}

/* Integers are compared as unsigned only to check bounds, and functions mostly to check a call. */
static enum lj_meaning meaning_of_guard(const struct lj_ir *guard, bool is_first)
{
    unsigned type = guard->type & LJ_IR_TYPE;
    bool is_unsigned = guard->opcode > IR_GT && guard->opcode < IR_EQ;
    if (guard->opcode > IR_NE ||
        (is_unsigned && type != TYPE_NUMBER && type < TYPE_INT64 && is_first))
        return LJ_PC_NEXT;
    return is_first && type != LJ_FUNCTION ? LJ_PC_UNTAKEN : LJ_PC_EITHER;
}

/*
 * A branch's snapshot is followed by its comparison, and a new snapshot is made before any other
 * guard. Only a comparison of tables or of C values needs loads and guards of its own.
 */
static void read_instructions(struct scan *scan, struct lj_stretch *stretch)
{
    bool is_first = true;
    unsigned meaning = 0;
    for (const struct lj_ir *ir; (ir = next_ir(scan));) {
        stretch->work |= work_of(ir);
        stretch->ffi_calls += ir->opcode == IR_CALLXS;
        struct lj_constant pc;
        if (ir->opcode == IR_RETF &&
            swvi_lj_read_constant(scan->reader, scan->trace, ir->right, &pc))
            stretch->return_pc = pc.value;
        if (ir->type & LJ_IR_GUARD && meaning != LJ_PC_NEXT)
            meaning = meaning_of_guard(ir, is_first);
        is_first &= ir->opcode == IR_CONV || ir->opcode == IR_CALLN;
    }
    stretch->meaning = meaning ? meaning : LJ_PC_NEXT;
}

bool swvi_lj_read_stretch(const struct lj_reader *reader, const struct lj_trace *trace,
                          unsigned number, struct lj_stretch *stretch)
{
    struct lj_snapshot start, end = {.first_ir = trace->ir_end};
    if (!swvi_lj_open_snapshot(reader, trace, number, &start) ||
        (number + 1 < trace->snapshot_count &&
         !swvi_lj_open_snapshot(reader, trace, number + 1, &end)))
        return false;
    struct scan scan;
    open_scan(&scan, reader, trace, start.first_ir, end.first_ir);
    *stretch = (struct lj_stretch){.work = LJ_WORK_ANY};
    read_instructions(&scan, stretch);
    if (number == 0)
        stretch->meaning = LJ_PC_NEXT;
    if (!reader->vm->build.has_usual_ir) {
        stretch->work = LJ_WORK_ALL;
        stretch->ffi_calls = 0;
    }
    return scan.at == scan.end;
}

/* Whether a load from a table has a constant key that begins with two underscores. */
static bool loads_metamethod(const struct lj_reader *reader, const struct lj_trace *trace,
                             const struct lj_ir *load)
{
    struct lj_ir node;
    struct lj_constant slot, key;
    char text[3];
    return lj_read(reader, &node, trace->ir + load->left * sizeof node, sizeof node) &&
           node.opcode == IR_HREFK && swvi_lj_read_constant(reader, trace, node.right, &slot) &&
           swvi_lj_read_constant(reader, trace, slot.ir.left, &key) && key.ir.type == LJ_STRING &&
           swvi_lj_read_string(reader, key.value, text, sizeof text) > 2 && strcmp(text, "__") == 0;
}

bool swvi_lj_inlines_metamethod(const struct lj_reader *reader, const struct lj_trace *trace)
{
    if (!reader->vm->build.has_usual_ir)
        return true;
    struct scan scan;
    open_scan(&scan, reader, trace, LJ_FIRST_IR, trace->ir_end);
    for (const struct lj_ir *ir; (ir = next_ir(&scan));) {
        if (ir->opcode == IR_HLOAD && (ir->type & LJ_IR_TYPE) == LJ_FUNCTION &&
            loads_metamethod(reader, trace, ir))
            return true;
    }
    return false;
}

/* This opcode is among the last, so nearly any change to the list would move it. */
bool swvi_lj_has_usual_ir(const struct lj_reader *reader, const struct lj_trace *trace)
{
    struct scan scan;
    open_scan(&scan, reader, trace, LJ_FIRST_IR, trace->ir_end);
    for (const struct lj_ir *ir; (ir = next_ir(&scan));) {
        if (ir->opcode == IR_BUFSTR && (ir->type & LJ_IR_TYPE) == LJ_STRING)
            return true;
    }
    return false;
}
