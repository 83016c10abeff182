#include "hosts/lua/jit/stretch.h"

#include <string.h>

#include "base/util.h"

/* Those after IR_LOOP hold only if the build has_usual_ir. */
enum {
    IR_GT = 3, /* the last signed comparison */
    IR_EQ = 8,
    IR_NE,
    IR_RETF = 11,
    IR_NOP,
    IR_LOOP = 17,
    IR_DIV = 44,
    IR_MOD,
    IR_POW,
    IR_FPMATH = 52,
    IR_AREF = 56,
    IR_HREFK,
    IR_NEWREF = 59,
    IR_HLOAD = 67,
    IR_FLOAD = 69,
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

#define FPMATH_SQRT 3 /* the last of its functions that needs no call */

enum {
    TYPE_NARROW_POINTER = 5,
    TYPE_POINTER = 9,
    TYPE_NUMBER = 14,
    TYPE_INT64 = 21
};

/* An allocation that was optimised away has one of these for its register. */
enum {
    REG_SUNK = 0xfd,
    REG_SINK
};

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
    case IR_FPMATH:
        return ir->right > FPMATH_SQRT ? LJ_WORK_BUILTIN | LJ_WORK_MATH : 0;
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

/* Old builds end a trace with a NOP whose type is whatever was there before. */
static bool is_guard(const struct lj_ir *ir)
{
    return ir->type & LJ_IR_GUARD && ir->opcode != IR_NOP;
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
static void read_instructions(struct lj_scan *scan, struct lj_stretch *stretch)
{
    bool is_first = true;
    unsigned meaning = 0;
    for (const struct lj_ir *ir; (ir = lj_next_ir(scan));) {
        stretch->work |= work_of(ir);
        stretch->ffi_calls += ir->opcode == IR_CALLXS;
        struct lj_constant pc;
        if (ir->opcode == IR_RETF &&
            swvi_lj_read_constant(scan->reader, scan->trace, ir->right, &pc))
            stretch->return_pc = pc.value;
        if (is_guard(ir) && meaning != LJ_PC_NEXT)
            meaning = meaning_of_guard(ir, is_first);
        is_first &= ir->opcode == IR_CONV || ir->opcode == IR_CALLN;
    }
    /* Where a loop's test is optimised away and the trace ends, only conversions follow. */
    if (!meaning)
        meaning = is_first && stretch->length ? LJ_PC_EITHER : LJ_PC_NEXT;
    stretch->meaning = meaning;
}

static bool open_stretch(struct lj_scan *scan, const struct lj_reader *reader,
                         const struct lj_trace *trace, unsigned number)
{
    struct lj_snapshot start, end = {.first_ir = trace->ir_end};
    if (!swvi_lj_open_snapshot(reader, trace, number, &start) ||
        (number + 1 < trace->snapshot_count &&
         !swvi_lj_open_snapshot(reader, trace, number + 1, &end)))
        return false;
    lj_open_scan(scan, reader, trace, start.first_ir, end.first_ir);
    return true;
}

bool swvi_lj_read_stretch(const struct lj_reader *reader, const struct lj_trace *trace,
                          unsigned number, struct lj_stretch *stretch)
{
    struct lj_scan scan;
    if (!open_stretch(&scan, reader, trace, number))
        return false;
    *stretch = (struct lj_stretch){.work = LJ_WORK_ANY, .length = scan.end - scan.at};
    read_instructions(&scan, stretch);
    /* One operation then served for both. */
    if (reader->vm->build.has_old_ir && stretch->work & LJ_WORK_NEXT)
        stretch->work |= LJ_WORK_LENGTH;
    if (number == 0 || (number + 1 == trace->snapshot_count && !trace->loop_offset))
        stretch->meaning = LJ_PC_NEXT;
    if (!reader->vm->build.has_usual_ir) {
        stretch->work = LJ_WORK_ALL;
        stretch->ffi_calls = 0;
    }
    return scan.at == scan.end;
}

struct lj_margins swvi_lj_read_margins(const struct lj_reader *reader, const struct lj_trace *trace,
                                       unsigned number)
{
    struct lj_margins margins = {0};
    struct lj_scan scan;
    if (!reader->vm->build.has_usual_ir || !open_stretch(&scan, reader, trace, number))
        return (struct lj_margins){false, true, true};
    bool is_first = true, has_guard = false;
    for (const struct lj_ir *ir; (ir = lj_next_ir(&scan));) {
        bool calls = work_of(ir) & LJ_WORK_CALLS;
        /* Some calls, and the top of a loop, count as guards although they may have no jump. */
        bool jumps = is_guard(ir) && !calls && ir->opcode != IR_LOOP;
        margins.begins_with_comparison |= is_first && jumps && ir->opcode <= IR_RETF;
        margins.calls_before_guards |= calls && !has_guard;
        margins.calls_after_guards = calls || (margins.calls_after_guards && !jumps);
        has_guard |= jumps;
        is_first &= ir->opcode == IR_NOP;
    }
    return margins;
}

static struct lj_ir ir_at(const struct lj_scan *scan, uint32_t reference)
{
    struct lj_ir ir;
    return swvi_lj_read_ir(scan->reader, scan->trace, reference, &ir, 1) ? ir : (struct lj_ir){0};
}

/* The constant string by which a load finds its node in a table, or 0. */
static uintptr_t key_of(const struct lj_scan *scan, const struct lj_ir *load)
{
    struct lj_ir node = ir_at(scan, load->left);
    struct lj_constant key;
    if (node.opcode != IR_HREFK ||
        !swvi_lj_read_constant(scan->reader, scan->trace, ir_at(scan, node.right).left, &key))
        return 0;
    return key.ir.type == LJ_STRING ? key.value : 0;
}

/* Returns whether the key begins with two underscores. */
static bool note_load(const struct lj_scan *scan, uintptr_t key, struct lj_methods *methods)
{
    unsigned i = 0;
    while (i < methods->count && methods->at[i].key != key)
        i++;
    if (i == methods->count && i < ARRAY_LENGTH(methods->at))
        methods->at[methods->count++] = (struct lj_method){.key = key};
    if (i < methods->count)
        methods->at[i].load = (uint16_t)(scan->at - 1);
    char text[3];
    return swvi_lj_read_string(scan->reader, key, text, sizeof text) > 2 && strcmp(text, "__") == 0;
}

/* A call compares what was loaded with a function, or else a field of it with a function's code. */
static void note_check(const struct lj_scan *scan, const struct lj_ir *check,
                       struct lj_methods *methods)
{
    bool is_closure = (check->type & LJ_IR_TYPE) == LJ_FUNCTION;
    struct lj_ir field = is_closure ? (struct lj_ir){0} : ir_at(scan, check->left);
    struct lj_constant constant;
    if (!is_closure && field.opcode != IR_FLOAD)
        return;
    for (struct lj_method *method = methods->at; method < methods->at + methods->count; method++) {
        if (method->load != (is_closure ? check->left : field.left) ||
            !swvi_lj_read_constant(scan->reader, scan->trace, check->right, &constant))
            continue;
        uintptr_t known = method->closure | method->code;
        method->is_ambiguous |= known && known != constant.value;
        method->closure = is_closure && !method->is_ambiguous ? constant.value : 0;
        method->code = !is_closure && !method->is_ambiguous ? constant.value : 0;
    }
}

bool swvi_lj_read_methods(const struct lj_reader *reader, const struct lj_trace *trace,
                          struct lj_methods *methods)
{
    bool has_metamethod = false;
    unsigned pointer = lj_is_narrow(reader) ? TYPE_NARROW_POINTER : TYPE_POINTER;
    struct lj_scan scan;
    methods->count = 0;
    if (!reader->vm->build.has_usual_ir)
        return true;
    lj_open_scan(&scan, reader, trace, LJ_FIRST_IR, trace->ir_end);
    for (const struct lj_ir *ir; (ir = lj_next_ir(&scan));) {
        unsigned type = ir->type & LJ_IR_TYPE;
        uintptr_t key = ir->opcode == IR_HLOAD && type == LJ_FUNCTION ? key_of(&scan, ir) : 0;
        if (key)
            has_metamethod |= note_load(&scan, key, methods);
        else if (ir->opcode == IR_EQ && (type == LJ_FUNCTION || type == pointer))
            note_check(&scan, ir, methods);
    }
    return has_metamethod;
}

/* One opcode is among the last, and one is in the middle, so nearly any change would move one. */
bool swvi_lj_has_usual_ir(const struct lj_reader *reader, const struct lj_trace *trace)
{
    struct lj_scan scan;
    lj_open_scan(&scan, reader, trace, LJ_FIRST_IR, trace->ir_end);
    if (ir_at(&scan, LJ_FIRST_IR + 1).opcode != IR_SLOAD)
        return false;
    for (const struct lj_ir *ir; (ir = lj_next_ir(&scan));) {
        if (ir->opcode == IR_BUFSTR && (ir->type & LJ_IR_TYPE) == LJ_STRING)
            return true;
    }
    return false;
}
