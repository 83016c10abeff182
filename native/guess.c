/*
 * Finding the caller of code that has no unwind data. A word on the stack that looks like a return
 * address may be left over from a call that has returned. So each method here asks for more
 * evidence than that, and the walk ends if none has enough.
 */
#include "base/valgrind.h"
#include "native/apply.h"

#define MAX_FUNCTION_SIZE (64 * 1024)
#define MAX_STUBS 3
#define SHAPE_REACH 256     /* bytes searched for a function's return */
#define MAX_SCAN_WORDS 1024 /* for each scanned frame */

/* glibc ends clone's unwind data before its last instructions, which the child also runs. */
#define MAX_UNDESCRIBED_TAIL 16

enum verdict {
    NO,
    MAYBE,
    YES
};

/*
 * Code, and the slots that it jumps through, are at wild addresses. But no other thread unmaps a
 * permanent module, or the page of the instruction at which this thread was interrupted.
 */
bool swvi_read_code(struct swvi_cursor *cursor, void *to, uintptr_t from, size_t length)
{
    uintptr_t last = from + length - 1, pc = cursor->regs.pc;
    const struct swvi_module *module = swvi_module_permanent(from);
    bool stays =
        module ? swvi_module_holds(module, last)
               : cursor->flags & SWV_FRAME_INTERRUPTED && ((from ^ pc) | (last ^ pc)) < PROBE_UNIT;
    return (stays ? swvi_read : swvi_read_wild)(&cursor->memory, to, from, length);
}

bool swvi_view_code(struct swvi_cursor *cursor, uintptr_t pc, uint8_t *buffer, size_t size,
                    struct swvi_code_view *view)
{
    uint8_t *at = buffer + VIEW_BEFORE;
    size_t after = size - VIEW_BEFORE, in_page = pc % PROBE_UNIT;
    *view = (struct swvi_code_view){at, VIEW_BEFORE, after, pc};
    if (swvi_read_code(cursor, buffer, pc - VIEW_BEFORE, size))
        return true;
    /* Perhaps only the neighbouring page is missing. */
    view->before = in_page < VIEW_BEFORE ? in_page : VIEW_BEFORE;
    view->after = PROBE_UNIT - in_page < after ? PROBE_UNIT - in_page : after;
    if (swvi_read_code(cursor, at - view->before, pc - view->before, view->before + view->after))
        return true;
    view->before = view->after = 0;
    return false;
}

bool swvi_is_data(struct swvi_cursor *cursor, uintptr_t address)
{
    if (swvi_code_find(address))
        return false;
    enum swvi_place place = swvi_module_place(&cursor->memory, address);
    return place == PLACE_NO_MODULE ? swvi_on_stack(&cursor->memory, address, 1)
                                    : place == PLACE_DATA;
}

static struct swvi_branch call_before(struct swvi_cursor *cursor, uintptr_t address)
{
    uint8_t buffer[VIEW_BEFORE];
    struct swvi_code_view code;
    swvi_view_code(cursor, address, buffer, sizeof buffer, &code);
    return swvi_isa_call_before(code);
}

/* Whether a function that begins at entry can reach as far as the frame's pc. */
static bool can_hold_pc(struct swvi_cursor *cursor, uintptr_t entry)
{
    uintptr_t pc = swvi_lookup_address(cursor->regs.pc, cursor->flags);
    if (pc - entry >= MAX_FUNCTION_SIZE)
        return false;
    const struct swvi_module *module = swvi_cursor_module(cursor, pc);
    const swv_code *code = swvi_code_find(entry);
    struct swvi_section section;
    struct swvi_fde fde;
    if (code != swvi_code_find(pc))
        return false;
    if (!module || swvi_module_fde(module, pc, &section, &fde) < 0)
        return !module || swvi_module_holds(module, entry);
    uintptr_t end = fde.start + fde.length;
    return entry >= end || (entry == fde.start && pc - end < MAX_UNDESCRIBED_TAIL);
}

/*
 * Whether a call to *entry can lead to the frame's function, perhaps through stubs. If so, *entry
 * becomes the start of that function. With `frameless`, the function must also not have made a
 * frame on its way to pc.
 */
static bool leads_here(struct swvi_cursor *cursor, uintptr_t *entry, bool frameless)
{
    for (unsigned stubs = 0; *entry != cursor->regs.pc; stubs++) {
        uint8_t buffer[VIEW_BEFORE + 24];
        struct swvi_code_view code;
        if (stubs > MAX_STUBS || !swvi_view_code(cursor, *entry, buffer, sizeof buffer, &code))
            return false;
        struct swvi_branch jump = swvi_isa_stub(code);
        if (jump.kind == BRANCH_NONE)
            return can_hold_pc(cursor, *entry) &&
                   !(frameless && swvi_isa_opens_frame(code, cursor->regs.pc - *entry));
        *entry = jump.operand;
        if (jump.kind == BRANCH_SLOT && !swvi_read_code(cursor, entry, jump.operand, sizeof *entry))
            return false;
    }
    return true;
}

/*
 * Whether the call before a return address can have led to the frame's function. On YES, *entry is
 * the start of that function.
 */
static enum verdict check_call(struct swvi_cursor *cursor, uintptr_t address, bool frameless,
                               uintptr_t *entry)
{
    struct swvi_branch call = call_before(cursor, swvi_strip_return(address));
    *entry = call.operand;
    if (call.kind != BRANCH_NONE && swvi_is_data(cursor, swvi_strip_return(address) - 1))
        return NO;
    switch (call.kind) {
    case BRANCH_NONE:
        return NO;
    case BRANCH_DIRECT:
        return leads_here(cursor, entry, frameless) ? YES : NO;
    case BRANCH_SLOT:
        return swvi_read_code(cursor, entry, call.operand, sizeof *entry) &&
                       leads_here(cursor, entry, frameless)
                   ? YES
                   : NO;
    case BRANCH_REGISTER:
        if (!swvi_regs_get(&cursor->regs, (unsigned)call.operand, entry))
            return MAYBE;
        if (leads_here(cursor, entry, frameless))
            return YES;
        /*
         * A function with no frame cannot have changed a callee-saved register, having nowhere to
         * save it. So such a register still holds the call's target.
         */
        return frameless && REG_BIT(call.operand) & ARCH_CALLEE_SAVED_MASK ? NO : MAYBE;
    default:
        return MAYBE;
    }
}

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
        struct swvi_branch call = call_before(cursor, swvi_strip_return(caller->pc));
        if (call.kind == BRANCH_REGISTER)
            swvi_regs_get(&cursor->regs, (unsigned)call.operand, &call.operand);
        return call.operand == cursor->regs.pc;
    }
    uintptr_t entry;
    enum verdict verdict = check_call(cursor, caller->pc, !at_exit, &entry);
    /* Every call is made with sp aligned to 16. */
    return verdict == YES ||
           (verdict == MAYBE && shape == SHAPE_FRAMELESS && caller->value[ARCH_SP] % 16 == 0);
}

/*
 * In a prologue or a tail call, fp still points to the caller's frame record, and following it
 * would skip the caller. The true return address is then at sp, or just above a pushed fp. This
 * looks there for a call to a function that starts between `entry` and pc. If there is one, the
 * function that owns the record ends before pc.
 */
static bool has_nearer_entry(struct swvi_cursor *cursor, uintptr_t record, uintptr_t entry)
{
    uintptr_t sp = cursor->regs.value[ARCH_SP], address, other;
    if (!ARCH_CALL_PUSH || !(cursor->flags & SWV_FRAME_INTERRUPTED))
        return false;
    for (uintptr_t slot = sp; slot <= sp + sizeof sp && slot < record; slot += sizeof slot)
        if (swvi_read_stack(&cursor->memory, &address, slot, sizeof address) &&
            check_call(cursor, address, false, &other) == YES && other > entry)
            return true;
    return false;
}

static bool from_frame_record(struct swvi_cursor *cursor, enum swvi_shape shape,
                              struct swvi_regs *caller)
{
    uintptr_t sp = cursor->regs.value[ARCH_SP], record = sp, words[2], entry;
    if (shape == SHAPE_FRAMELESS || shape == SHAPE_OTHER ||
        (shape != SHAPE_PUSHED_FP && !swvi_regs_get(&cursor->regs, ARCH_FP, &record)))
        return false;
    /* Without a frame record, fp holds any value at all. */
    if (record < sp || record % sizeof record ||
        !swvi_read_wild(&cursor->memory, words, record, sizeof words))
        return false;
    /* The record may be an outer function's, unless the code or the call says otherwise. */
    enum verdict verdict = check_call(cursor, words[1], false, &entry);
    if (verdict < (is_unsure(shape) ? YES : MAYBE) ||
        (verdict == YES && has_nearer_entry(cursor, record, entry)))
        return false;
    caller->pc = words[1];
    caller->known = ISA_RECORD_GIVES_CFA ? REG_BIT(ARCH_SP) : 0;
    caller->value[ARCH_SP] = record + 2 * sizeof record;
    swvi_regs_set(caller, ARCH_FP, words[0]);
    return true;
}

static bool is_known_code(struct swvi_cursor *cursor, uintptr_t address)
{
    return call_before(cursor, address).kind != BRANCH_NONE &&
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

int swvi_guess_caller(struct swvi_cursor *cursor, struct swvi_step *step)
{
    struct swvi_regs caller = {0};
    bool at_exit, interrupted = cursor->flags & SWV_FRAME_INTERRUPTED;
    /* A guess tries registers that may hold nothing. */
    swvi_valgrind_mark_defined(cursor->regs.value, sizeof cursor->regs.value);
    enum swvi_shape shape = find_shape(cursor, &at_exit);
    uint8_t trust;
    if (interrupted && from_call_site(cursor, shape, at_exit, &caller)) {
        trust = SWV_TRUST_CALL_SITE;
    } else if (from_frame_record(cursor, shape, &caller)) {
        trust = SWV_TRUST_FRAME_POINTER;
    } else if (cursor->scans_left && from_scan(cursor, &caller)) {
        trust = SWV_TRUST_SCAN;
        cursor->scans_left--;
        cursor->flags |= SWV_FRAME_SCANNED;
    } else {
        return SWV_END_NO_UNWIND_DATA;
    }
    if (trust != SWV_TRUST_SCAN)
        swvi_regs_get(&caller, ARCH_SP, &step->cfa);
    return swvi_apply_regs(cursor, &caller, trust);
}
