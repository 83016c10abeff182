/*
 * Finding the caller of code that has no unwind data. A word on the stack that looks like a return
 * address may be left over from a call that has returned. So each method here asks for more
 * evidence than that, and the walk ends if none has enough.
 */
#include "native/guess.h"

#include "base/valgrind.h"
#include "native/apply.h"
#include "native/derive.h"
#include "native/runtimes.h"

#define SHAPE_REACH 256     /* bytes searched for a function's return */
#define MAX_SCAN_WORDS 1024 /* for each scanned frame */

static bool is_unsure(enum swvi_shape shape)
{
    return shape == SHAPE_UNKNOWN || shape == SHAPE_FRAMED;
}

static NOINLINE enum swvi_shape find_shape(struct swvi_cursor *cursor, bool *at_exit)
{
    uint8_t buffer[VIEW_BEFORE + SHAPE_REACH];
    struct swvi_code_view code;
    /* A call to memory that is not there has run no instruction. */
    *at_exit = !swvi_view_code(cursor, cursor->regs.pc, buffer, sizeof buffer, &code);
    if (*at_exit)
        return SHAPE_FRAMELESS;
    uintptr_t sp = 0, fp = 0;
    bool known =
        swvi_regs_get(&cursor->regs, ARCH_SP, &sp) && swvi_regs_get(&cursor->regs, ARCH_FP, &fp);
    enum swvi_shape shape = swvi_isa_shape(code, known ? &(intptr_t){(intptr_t)(fp - sp)} : NULL);
    code.after = code.after < ISA_RETURN_SIZE ? code.after : ISA_RETURN_SIZE;
    *at_exit = shape == SHAPE_FRAMELESS && swvi_isa_shape(code, NULL) == SHAPE_FRAMELESS;
    /* If no return was found after pc, look for a prologue before pc. */
    if (is_unsure(shape) &&
        swvi_view_code(cursor, cursor->regs.pc - SHAPE_REACH, buffer, sizeof buffer, &code) &&
        code.after == SHAPE_REACH && swvi_isa_ends_in_record(code))
        return SHAPE_RECORD;
    return shape;
}

/*
 * Finds the caller of an interrupted function whose return address is still where the call left it:
 * a leaf, or a function before its prologue or after its epilogue.
 */
static bool from_call_site(struct swvi_cursor *cursor, enum swvi_shape shape, bool at_exit,
                           struct swvi_regs *caller)
{
    uintptr_t sp = cursor->regs.value[ARCH_SP];
    *caller = cursor->regs;
    caller->known &= ARCH_CALLEE_SAVED_MASK;
    swvi_regs_set(caller, ARCH_SP, sp + ARCH_CALL_PUSH);
    if (ARCH_CALL_PUSH ? !swvi_read_stack(&cursor->memory, &caller->pc, sp, sizeof caller->pc)
                       : !swvi_regs_get(&cursor->regs, ARCH_RA, &caller->pc))
        return false;
    if (shape != SHAPE_FRAMELESS && shape != SHAPE_UNKNOWN) {
        /* The function's body has a frame, so only a call that went straight to pc is accepted. */
        struct swvi_branch call = swvi_call_before(cursor, swvi_strip_return(caller->pc));
        if (call.kind == BRANCH_REGISTER)
            swvi_regs_get(&cursor->regs, (unsigned)call.operand, &call.operand);
        return call.operand == cursor->regs.pc;
    }
    uintptr_t entry;
    enum swvi_verdict verdict = swvi_check_call(cursor, caller->pc, !at_exit, &entry);
    /* Calls are made with sp aligned to 16. It takes two of the three kinds of evidence. */
    bool is_aligned = caller->value[ARCH_SP] % 16 == 0, is_frameless = shape == SHAPE_FRAMELESS;
    return verdict == YES ? is_aligned || is_frameless || entry == cursor->regs.pc
                          : verdict == MAYBE && is_aligned && is_frameless;
}

static bool is_known_code(struct swvi_cursor *cursor, uintptr_t address)
{
    return swvi_call_before(cursor, address).kind != BRANCH_NONE &&
           (swvi_code_find(address - 1) ||
            swvi_module_place(&cursor->memory, address - 1) == PLACE_CODE);
}

static bool from_scan(struct swvi_cursor *cursor, struct swvi_regs *caller)
{
    uintptr_t slot = cursor->regs.value[ARCH_SP];
    for (unsigned words = 0; words < MAX_SCAN_WORDS; words++, slot += sizeof slot) {
        if (!swvi_read_stack(&cursor->memory, &caller->pc, slot, sizeof caller->pc))
            return false;
        if (swvi_on_stack(&cursor->memory, caller->pc, 1) ||
            !is_known_code(cursor, swvi_strip_return(caller->pc)))
            continue;
        caller->known = cursor->regs.known & REG_BIT(ARCH_FP);
        caller->value[ARCH_FP] = caller->known ? cursor->regs.value[ARCH_FP] : 0;
        swvi_regs_set(caller, ARCH_SP, slot + sizeof slot);
        return true;
    }
    return false;
}

/* With no decoder, a few patterns of bytes are all that tells one shape of frame from another. */
static bool by_shape(struct swvi_cursor *cursor, struct swvi_guess *guess)
{
    bool at_exit;
    enum swvi_shape shape = find_shape(cursor, &at_exit);
    *guess = (struct swvi_guess){.trust = SWV_TRUST_CALL_SITE};
    return (cursor->flags & SWV_FRAME_INTERRUPTED &&
            from_call_site(cursor, shape, at_exit, &guess->caller)) ||
           swvi_caller_by_record(cursor, shape, guess);
}

static bool by_decoding(struct swvi_cursor *cursor, struct swvi_guess *guess)
{
    enum swvi_verdict verdict = swvi_caller_by_return(cursor, guess);
    if (verdict != MAYBE)
        return verdict == YES;
    return swvi_caller_by_record(cursor, SHAPE_OTHER, guess) || swvi_caller_by_entry(cursor, guess);
}

static bool has_code(struct swvi_cursor *cursor)
{
    uint8_t byte;
    return swvi_read_code(cursor, &byte, cursor->regs.pc, sizeof byte);
}

static int find_caller(struct swvi_cursor *cursor, struct swvi_guess *guess)
{
    int end = SWV_END_NONE;
    if (swvi_caller_by_runtime(cursor, guess, &end))
        return end;
    if (swvi_decoder_loaded && has_code(cursor) ? by_decoding(cursor, guess)
                                                : by_shape(cursor, guess))
        return SWV_END_NONE;
    if (!cursor->scans_left || !from_scan(cursor, &guess->caller))
        return SWV_END_NO_UNWIND_DATA;
    guess->trust = SWV_TRUST_SCAN;
    cursor->scans_left--;
    cursor->flags |= SWV_FRAME_SCANNED;
    return SWV_END_NONE;
}

int swvi_guess_caller(struct swvi_cursor *cursor, struct swvi_step *step)
{
    struct swvi_guess guess = {0};
    /* A guess tries registers that may hold nothing. */
    swvi_valgrind_mark_defined(cursor->regs.value, sizeof cursor->regs.value);
    int end = find_caller(cursor, &guess);
    if (end)
        return end;
    if (guess.trust != SWV_TRUST_SCAN)
        swvi_regs_get(&guess.caller, ARCH_SP, &step->cfa);
    /* Compilers keep to the calling convention, but generated code may not. */
    if (guess.is_rough &&
        !swvi_cursor_module(cursor, swvi_lookup_address(cursor->regs.pc, cursor->flags)))
        cursor->rough_index = cursor->index + 1;
    return swvi_apply_regs(cursor, &guess.caller, guess.trust);
}
