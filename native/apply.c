#include "native/apply.h"

#include "base/valgrind.h"
#include "cfi/expression.h"

#define MAX_EMPTY_FRAMES 16

static int lost_register(const struct swvi_cursor *cursor)
{
    return cursor->partial ? STEP_RETRY : SWV_END_BAD_UNWIND_DATA;
}

static bool already_walked(const struct swvi_cursor *cursor, uintptr_t sp)
{
    for (unsigned i = 0; i < cursor->switches; i++)
        if (sp - cursor->walked[i].low <= cursor->walked[i].size)
            return true;
    return false;
}

/* Stacks grow down, so a caller that is no higher is on another stack, or the walk is looping. */
static NOINLINE bool may_switch_stack(struct swvi_cursor *cursor, uintptr_t sp)
{
    uintptr_t size = cursor->regs.value[ARCH_SP] - cursor->stretch_start;
    if (cursor->switches == MAX_STACK_SWITCHES)
        return false;
    cursor->walked[cursor->switches].low = cursor->stretch_start;
    cursor->walked[cursor->switches++].size = size < UINT32_MAX ? (uint32_t)size : UINT32_MAX;
    cursor->stretch_start = sp;
    return !already_walked(cursor, sp);
}

/*
 * Whether the caller's sp is acceptable; call it before the cursor's registers change. The caller
 * may have the same sp only if this frame was interrupted, since only such a frame can be empty.
 */
static inline bool may_move(struct swvi_cursor *cursor, uintptr_t sp, bool to_interrupted)
{
    uintptr_t old = cursor->regs.value[ARCH_SP];
    bool empty = sp == old && cursor->flags & SWV_FRAME_INTERRUPTED && !to_interrupted;
    return LIKELY(sp > old) || empty || may_switch_stack(cursor, sp);
}

/*
 * A subroutine that has popped its return address has an empty frame even while it calls. And a
 * leap up to another stack must end a stretch too, since the walk may come back to the first one.
 */
static bool may_move_undescribed(struct swvi_cursor *cursor, const struct swvi_regs *caller)
{
    uintptr_t sp = caller->value[ARCH_SP], old = cursor->regs.value[ARCH_SP];
    if (sp == old && caller->pc != cursor->regs.pc)
        return ++cursor->empty_frames <= MAX_EMPTY_FRAMES;
    return sp > old && sp - old > MAX_GUESSED_FRAME ? may_switch_stack(cursor, sp)
                                                    : may_move(cursor, sp, false);
}

static inline int arrive(struct swvi_cursor *cursor, uint32_t flags, uint8_t trust)
{
    cursor->flags = flags | (cursor->flags & SWV_FRAME_SCANNED);
    cursor->trust = trust;
    cursor->index++;
    /* After a wrong guess or a wrong rule, the registers come from words that were never set. */
    swvi_valgrind_mark_defined(&cursor->regs, sizeof cursor->regs);
    /* A fiber's first frame may have its sp at the very end of the stack. */
    uintptr_t sp = cursor->regs.value[ARCH_SP];
    if (UNLIKELY(sp - cursor->memory.low > cursor->memory.size))
        swvi_cursor_find_stack(cursor, flags & SWV_FRAME_INTERRUPTED ||
                                           swvi_near_stack(&cursor->memory, sp));
    return SWV_END_NONE;
}

static int move(struct swvi_cursor *cursor, const struct swvi_regs *caller, bool interrupted,
                uint8_t trust)
{
    if (trust == SWV_TRUST_DERIVED || trust == SWV_TRUST_FRAME_POINTER
            ? !may_move_undescribed(cursor, caller)
            : !may_move(cursor, caller->value[ARCH_SP], interrupted))
        return SWV_END_CYCLE;
    cursor->regs = *caller;
    if (interrupted)
        return arrive(cursor, SWV_FRAME_INTERRUPTED | SWV_FRAME_EXACT_PC, SWV_TRUST_CONTEXT);
    cursor->regs.pc = swvi_strip_return(caller->pc);
    return arrive(cursor, 0, trust);
}

int swvi_apply_regs(struct swvi_cursor *cursor, const struct swvi_regs *caller, uint8_t trust)
{
    return move(cursor, caller, false, trust);
}

static NOINLINE int leave_signal_frame(struct swvi_cursor *cursor, struct swvi_step *step)
{
    const ucontext_t *context = (ucontext_t *)(cursor->regs.value[ARCH_SP] + ISA_SIGNAL_CONTEXT);
    struct swvi_regs caller = {0};
    step->flags |= SWV_FRAME_SIGNAL;
    if (!swvi_read_word(&cursor->memory, (uintptr_t)swvi_context_pc(context), &caller.pc))
        return SWV_END_UNREADABLE;
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++) {
        if (!swvi_read_word(&cursor->memory, (uintptr_t)swvi_context_reg(context, reg),
                            &caller.value[reg]))
            return SWV_END_UNREADABLE;
        caller.known |= REG_BIT(reg);
    }
    step->cfa = caller.value[ARCH_SP];
    /* Callbacks load from this later, so a context at a wild address is not kept. */
    cursor->interrupted = cursor->memory.size ? context : NULL;
    cursor->partial = false;
    return move(cursor, &caller, true, SWV_TRUST_CONTEXT);
}

/*
 * On aarch64, a step by frame pointer leaves sp unknown. Then fp points at the slot in which this
 * frame saved its caller's fp. The rule says how far that slot is from the CFA, so the CFA can
 * still be found.
 */
static int packed_cfa(struct swvi_cursor *cursor, const struct swvi_packed_rule *packed,
                      uintptr_t *cfa)
{
    unsigned base = packed->flags & PACKED_FROM_FP ? ARCH_FP : ARCH_SP;
    int saved_fp = packed->saved[ARCH_CALLEE_SAVED_FP];
    if (LIKELY(swvi_regs_get(&cursor->regs, base, cfa)))
        *cfa += (uintptr_t)packed->cfa_offset;
    else if (saved_fp != PACKED_UNCHANGED && swvi_regs_get(&cursor->regs, ARCH_FP, cfa))
        *cfa -= (uintptr_t)saved_fp;
    else
        return lost_register(cursor);
    if (UNLIKELY(packed->flags & PACKED_LOADED) && !swvi_read_word(&cursor->memory, *cfa, cfa)) {
        *cfa = 0;
        return SWV_END_UNREADABLE;
    }
    return SWV_END_NONE;
}

static inline bool read_saved(struct swvi_cursor *cursor, int saved, uintptr_t cfa, uintptr_t fp,
                              uintptr_t *value)
{
    return swvi_read_word(&cursor->memory, (saved & 1 ? fp - 1 : cfa) + (uintptr_t)saved, value);
}

int swvi_apply_packed(struct swvi_cursor *cursor, const struct swvi_packed_rule *packed,
                      struct swvi_step *step)
{
    struct swvi_regs *regs = &cursor->regs;
    step->function_start = regs->pc - packed->function_offset;
    if (UNLIKELY(packed->flags & PACKED_EXACT_PC))
        step->flags |= SWV_FRAME_EXACT_PC;
    if (UNLIKELY(packed->flags & PACKED_SIGRETURN))
        return leave_signal_frame(cursor, step);
    if (UNLIKELY(packed->flags & PACKED_SWITCHING))
        return SWV_END_SWITCHING;
    int end = packed_cfa(cursor, packed, &step->cfa);
    if (UNLIKELY(end || packed->flags & PACKED_ROOT))
        return end ? end : SWV_END_ROOT;

    uintptr_t cfa = step->cfa, fp = regs->known & REG_BIT(ARCH_FP) ? regs->value[ARCH_FP] : 0, pc;
    if (UNLIKELY(packed->saved[PACKED_RA] == PACKED_UNCHANGED)) {
        if (ARCH_CALL_PUSH || !swvi_regs_get(regs, ARCH_RA, &pc))
            return SWV_END_BAD_UNWIND_DATA;
    } else if (!read_saved(cursor, packed->saved[PACKED_RA], cfa, fp, &pc)) {
        return SWV_END_UNREADABLE;
    }
    if (!may_move(cursor, cfa, false))
        return SWV_END_CYCLE;

    uint32_t known = (regs->known & ARCH_CALLEE_SAVED_MASK) | REG_BIT(ARCH_SP);
#pragma GCC unroll 32
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++) {
        unsigned reg = swvi_callee_saved[i];
        if (packed->saved[i] != PACKED_UNCHANGED)
            known = read_saved(cursor, packed->saved[i], cfa, fp, &regs->value[reg])
                        ? known | REG_BIT(reg)
                        : known & ~REG_BIT(reg);
    }
    regs->known = known;
    regs->value[ARCH_SP] = cfa;
    regs->pc = swvi_strip_return(pc);
    return arrive(cursor, 0, SWV_TRUST_UNWIND_DATA);
}

struct evaluation {
    struct swvi_cursor *cursor;
    int failure; /* why it stopped */
};

static bool get_register(void *user, unsigned reg, uintptr_t *value)
{
    struct evaluation *evaluation = user;
    /*
     * Where calls push the return address, its DWARF register number means pc. The rules of PLT
     * entries use that.
     */
    if (ARCH_CALL_PUSH && reg == ARCH_RA) {
        *value = evaluation->cursor->regs.pc;
        return true;
    }
    if (swvi_regs_get(&evaluation->cursor->regs, reg, value))
        return true;
    evaluation->failure = lost_register(evaluation->cursor);
    return false;
}

static bool read_memory(void *user, void *to, uintptr_t from, size_t length)
{
    struct evaluation *evaluation = user;
    if (swvi_read_stack(&evaluation->cursor->memory, to, from, length))
        return true;
    evaluation->failure = SWV_END_UNREADABLE;
    return false;
}

/* cfa is NULL while the CFA itself is being found. Returns SWV_END_NONE if it has set *value. */
static int locate(struct swvi_cursor *cursor, const struct swvi_rule *rule,
                  struct swvi_location location, const uintptr_t *cfa, uintptr_t *value)
{
    struct evaluation evaluation = {cursor, SWV_END_BAD_UNWIND_DATA};
    const struct swvi_expression_frame frame = {get_register, read_memory, &evaluation};
    uint8_t where = location.where;
    uintptr_t result = 0;
    if (where == SWVI_AT_EXPR || where == SWVI_IS_EXPR) {
        if (!swvi_evaluate(rule->expressions + location.offset, location.length, &frame, cfa,
                           &result))
            return evaluation.failure;
    } else if (where == SWVI_AT_REG || where == SWVI_IS_REG) {
        if (!get_register(&evaluation, location.reg, &result))
            return evaluation.failure;
        result += (uintptr_t)location.offset;
    } else if (cfa && (where == SWVI_AT_CFA || where == SWVI_IS_CFA)) {
        result = *cfa + (uintptr_t)location.offset;
    } else {
        return SWV_END_BAD_UNWIND_DATA;
    }
    bool in_memory = where == SWVI_AT_CFA || where == SWVI_AT_REG || where == SWVI_AT_EXPR;
    if (in_memory && !swvi_read_word(&cursor->memory, result, &result))
        return SWV_END_UNREADABLE;
    *value = result;
    return SWV_END_NONE;
}

static int locate_return(struct swvi_cursor *cursor, const struct swvi_rule *rule, uintptr_t cfa,
                         uintptr_t *pc)
{
    struct swvi_location location = rule->regs[ARCH_RA];
    if (location.where == SWVI_UNDEFINED)
        return SWV_END_ROOT;
    if (location.where == SWVI_SAME && !ARCH_CALL_PUSH)
        location = (struct swvi_location){.where = SWVI_IS_REG, .reg = ARCH_RA};
    return locate(cursor, rule, location, &cfa, pc);
}

int swvi_apply_rule(struct swvi_cursor *cursor, const struct swvi_rule *rule, uint8_t trust,
                    struct swvi_step *step)
{
    if (rule->flags & SWVI_RULE_SWITCHING)
        return SWV_END_SWITCHING;
    uintptr_t cfa = 0;
    int end = locate(cursor, rule, rule->cfa, NULL, &cfa);
    if (end)
        return end;
    step->cfa = cfa += (uintptr_t)rule->cfa_addend;
    struct swvi_regs caller = cursor->regs;
    end = locate_return(cursor, rule, cfa, &caller.pc);
    if (end)
        return end;

    /*
     * A rule that keeps the return address in a register reads no memory, so a wrong one could move
     * up the stack for ever without failing.
     */
    if (rule->regs[ARCH_RA].where != SWVI_AT_CFA && !(cursor->flags & SWV_FRAME_INTERRUPTED)) {
        if (caller.pc == cursor->regs.pc && rule->regs[ARCH_RA].where == SWVI_IS_REG)
            return SWV_END_CYCLE;
        if (!cursor->memory.size)
            return SWV_END_UNREADABLE;
    }

    bool signal = rule->flags & SWVI_RULE_SIGNAL;
    caller.known &= ARCH_CALLEE_SAVED_MASK;
    swvi_regs_set(&caller, ARCH_SP, cfa);
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++) {
        if (rule->regs[reg].where == SWVI_SAME || reg == ARCH_RA ||
            !(signal || REG_BIT(reg) & (ARCH_CALLEE_SAVED_MASK | REG_BIT(ARCH_SP))))
            continue;
        end = locate(cursor, rule, rule->regs[reg], &cfa, &caller.value[reg]);
        if (end && reg == ARCH_SP)
            return end;
        caller.known = end ? caller.known & ~REG_BIT(reg) : caller.known | REG_BIT(reg);
    }
    if (signal) {
        step->flags |= SWV_FRAME_SIGNAL;
        cursor->interrupted = NULL;
    }
    return move(cursor, &caller, signal, trust);
}
