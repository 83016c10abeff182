/* Rules that are missing or wrong in what aarch64's linkers, libraries and older clangs write. */
#include "native/aarch64/instructions.h"

#define PUSH_X16_X30 0xa9bf7bf0U
#define LOAD_RECORD_AT_FP 0xa9407bbdU
#define MOV_X29_X1 0xaa0103fdU
#define PLT_PUSH 16

/*
 * A PLT entry may begin with bti c. The PLT's first entry then pushes two registers for the lazy
 * binder.
 */
bool swvi_isa_stub_rule(struct swvi_code_view code, struct swvi_rule *rule)
{
    ptrdiff_t first = at(code, 0) == BTI_C;
    first += at(code, first) == PUSH_X16_X30;
    for (; !is_plt_jump(code, first); first--)
        if (first > 0 || first == -4 || at(code, first - 1) == BR_X17)
            return false;
    bool pushed = first <= 0 && at(code, first - 1) == PUSH_X16_X30;
    *rule = (struct swvi_rule){
        .cfa = {.where = SWVI_IS_REG, .reg = ARCH_SP, .offset = pushed ? PLT_PUSH : 0}};
    return true;
}

static bool is_from(const struct swvi_rule *rule, unsigned reg)
{
    return rule->cfa.where == SWVI_IS_REG && rule->cfa.reg == reg;
}

static bool has_no_frame(const struct swvi_rule *rule)
{
    return is_from(rule, ARCH_SP) && !rule->cfa.offset && rule->regs[ARCH_RA].where == SWVI_SAME;
}

/* Sets the CFA to sp + size. A register whose slot is now under sp has already been restored. */
static void set_frame_size(struct swvi_rule *rule, int32_t size)
{
    rule->flags |= SWVI_RULE_BUILTIN_ONLY;
    rule->cfa = (struct swvi_location){.where = SWVI_IS_REG, .reg = ARCH_SP, .offset = size};
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        if (rule->regs[reg].where == SWVI_AT_CFA && rule->regs[reg].offset < -size)
            rule->regs[reg].where = SWVI_SAME;
}

static void discard(struct swvi_rule *rule)
{
    rule->flags |= SWVI_RULE_BUILTIN_ONLY;
    rule->cfa = (struct swvi_location){.where = SWVI_UNDEFINED, .reg = SWVI_NO_REG};
}

/*
 * The lazy binder's rules leave out what the PLT pushed, and so have the return address above the
 * CFA, where no callee may write.
 */
static bool correct_lazy_binder(struct swvi_code_view code, struct swvi_rule *rule)
{
    if (has_no_frame(rule) && (at(code, 0) == BTI_C || at(code, 0) == NOP) &&
        (at(code, 1) & 0xffc07fff) == 0xa98027e8) { /* stp x8, x9, [sp, #-size]! */
        set_frame_size(rule, PLT_PUSH);
        return true;
    }
    if (rule->regs[ARCH_RA].where != SWVI_AT_CFA || rule->regs[ARCH_RA].offset != 8 ||
        !is_from(rule, ARCH_SP) || rule->cfa.offset < -PLT_PUSH || rule->cfa.offset > 4096)
        return false;
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        if (rule->regs[reg].where == SWVI_AT_CFA && rule->regs[reg].offset > INT32_MIN + PLT_PUSH)
            rule->regs[reg].offset -= PLT_PUSH;
    set_frame_size(rule, rule->cfa.offset + PLT_PUSH);
    return true;
}

/*
 * libffi's ffi_call_SYSV keeps its frame record in its caller's frame. Its rules have two faults:
 * they say one instruction too late that x29 is saved there, and after sp has been restored they
 * assume that sp points at the record.
 */
static bool correct_ffi_call(struct swvi_code_view code, struct swvi_rule *rule)
{
    if (is_from(rule, 1) && rule->cfa.offset == 40 && at(code, -1) == MOV_X29_X1) {
        rule->flags |= SWVI_RULE_BUILTIN_ONLY;
        rule->regs[ARCH_FP] = (struct swvi_location){.where = SWVI_AT_CFA, .offset = -40};
        return true;
    }
    if (!is_from(rule, ARCH_SP) || rule->cfa.offset != 40 ||
        rule->regs[ARCH_FP].where != SWVI_AT_CFA || rule->regs[ARCH_FP].offset != -40)
        return false;
    rule->flags |= SWVI_RULE_BUILTIN_ONLY;
    if (at(code, 0) == LOAD_RECORD_AT_FP || at(code, 1) == LOAD_RECORD_AT_FP)
        rule->cfa.reg = ARCH_FP;
    else
        set_frame_size(rule, 0);
    return true;
}

static void return_by_x1(struct swvi_rule *rule)
{
    rule->flags |= SWVI_RULE_BUILTIN_ONLY;
    rule->regs[ARCH_RA] = (struct swvi_location){.where = SWVI_IS_REG, .reg = 1};
}

/* The last change to sp by a constant in the straight code before pc, or 0. */
static int32_t last_sp_change(struct swvi_code_view code)
{
    for (ptrdiff_t count = -1; count >= -MAX_STRAIGHT_LINE && !ends_straight_line(at(code, count));
         count--) {
        int32_t change = sp_change(at(code, count));
        if (change && change != SP_LOST)
            return change;
    }
    return 0;
}

static bool has_loaded_record(struct swvi_code_view code)
{
    for (ptrdiff_t count = -1; count >= -MAX_STRAIGHT_LINE && !ends_straight_line(at(code, count));
         count--)
        if (loads_record(at(code, count)))
            return true;
    return false;
}

/* Up to version 14, clang keeps the body's rule through an epilogue. */
static void correct_epilogue(struct swvi_code_view code, struct swvi_rule *rule)
{
    ptrdiff_t count = 0;
    int32_t size = 0;
    for (; count < MAX_STRAIGHT_LINE && !ends_straight_line(at(code, count)); count++) {
        if (sp_change(at(code, count)) < 0)
            return;
        size += sp_change(at(code, count));
    }
    bool lost_base = is_from(rule, ARCH_FP) && has_loaded_record(code);
    bool has_popped = last_sp_change(code) > 0;
    if (is_return(at(code, count)) &&
        (lost_base || (has_popped && is_from(rule, ARCH_SP) && rule->cfa.offset != size)))
        set_frame_size(rule, size);
    else if (lost_base || (has_popped && !size && is_jump(at(code, count))))
        discard(rule); /* a tail call, most likely */
}

void swvi_isa_correct_rule(struct swvi_code_view code, struct swvi_rule *rule)
{
    if (rule->regs[ARCH_RA].where == SWVI_UNDEFINED || correct_lazy_binder(code, rule) ||
        correct_ffi_call(code, rule))
        return;
    if (!has_no_frame(rule))
        correct_epilogue(code, rule);
    else if (is_resuming(code, 0) || is_resuming(code, 1))
        return_by_x1(rule);
    else if (last_sp_change(code) < 0)
        discard(rule); /* clang up to 14 describes a prologue only at its end */
}
