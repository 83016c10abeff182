/*
 * Following a chain of frame pointers. Code that keeps none leaves its caller's in fp, and so does
 * a prologue. To follow that record would skip the caller. But the frame's true return address then
 * lies between sp and the record, so the record is taken only if nothing there can be that address.
 */
#include "native/runtimes.h"

#define WORD sizeof(uintptr_t)
#define MAX_SEARCHED_BYTES 8192
#define CHECKED_LINKS 4

struct record {
    uintptr_t fp, pc;
};

/* Without a frame record, fp holds any value at all. */
static bool read_record(struct swvi_cursor *cursor, uintptr_t at, uintptr_t lowest,
                        struct record *record)
{
    return at >= lowest && at % WORD == 0 &&
           swvi_read_wild(&cursor->memory, record, at, sizeof *record);
}

/*
 * Whether a word can be the frame's return address. If the record's call is known to lead here, by
 * `entry`, another must be able to lead here too, and by no earlier entry.
 */
static bool is_rival(struct swvi_cursor *cursor, uintptr_t word, uintptr_t entry, bool only_proved)
{
    uintptr_t other;
    if (!swvi_is_return_address(cursor, word))
        return false;
    enum swvi_verdict verdict = entry ? swvi_check_call(cursor, word, false, &other) : MAYBE;
    if (only_proved)
        return verdict == YES && other > entry;
    return verdict == MAYBE || (verdict == YES && other >= entry);
}

static bool has_rival(struct swvi_cursor *cursor, uintptr_t end, uintptr_t entry, bool only_proved)
{
    uintptr_t word;
    for (uintptr_t slot = cursor->regs.value[ARCH_SP]; slot < end; slot += WORD)
        if (!swvi_read_word(&cursor->memory, slot, &word) ||
            is_rival(cursor, word, entry, only_proved))
            return true;
    return false;
}

/* Code that moves its arguments about may have popped its return address. */
static bool has_rival_in_register(struct swvi_cursor *cursor)
{
    uintptr_t word;
    for (unsigned reg = 0; reg < ARCH_RA && cursor->flags & SWV_FRAME_INTERRUPTED; reg++)
        if (swvi_regs_get(&cursor->regs, reg, &word) && swvi_is_return_address(cursor, word))
            return true;
    return false;
}

/* Whether more records follow, each above the last, until a module's code: that may keep none. */
static bool is_chain(struct swvi_cursor *cursor, uintptr_t at, struct record record)
{
    for (unsigned links = 0; swvi_is_return_address(cursor, record.pc); links++) {
        if (links == CHECKED_LINKS ||
            swvi_module_place(&cursor->memory, record.pc - 1) == PLACE_CODE)
            return true;
        uintptr_t next = record.fp;
        if (!read_record(cursor, next, at + sizeof record, &record))
            return false;
        at = next;
    }
    return false;
}

/*
 * A function that gcc has made to realign its stack has only a copy of its return address in its
 * record. It saves its CFA among its registers, and the true address is under that.
 */
static bool is_copy(struct swvi_cursor *cursor, uintptr_t at, struct record record)
{
    uintptr_t cfa, pc;
    if (!swvi_cursor_module(cursor, cursor->regs.pc))
        return false;
    for (uintptr_t slot = at - ARCH_CALLEE_SAVED_COUNT * WORD; slot < at; slot += WORD)
        if (slot >= cursor->regs.value[ARCH_SP] && swvi_read_word(&cursor->memory, slot, &cfa) &&
            cfa > at + sizeof record && cfa - at <= MAX_SEARCHED_BYTES &&
            swvi_read_word(&cursor->memory, cfa - WORD, &pc) && pc == record.pc)
            return true;
    return false;
}

static bool is_own(struct swvi_cursor *cursor, enum swvi_shape shape, uintptr_t at,
                   struct record record)
{
    uintptr_t sp = cursor->regs.value[ARCH_SP], entry;
    bool is_shown = shape == SHAPE_RECORD || shape == SHAPE_PUSHED_FP;
    bool is_denied = shape == SHAPE_FRAMELESS || shape == SHAPE_OTHER;
    enum swvi_verdict verdict = swvi_check_call(cursor, record.pc, false, &entry);
    /* A return address that is in a register leaves nothing on the stack to search for. */
    if (!ARCH_CALL_PUSH)
        return !is_denied && verdict >= (is_shown ? MAYBE : YES);
    /* In a prologue or a tail call, the true return address is at sp, or above a pushed fp. */
    if (is_shown && verdict != NO)
        return verdict == MAYBE || !(cursor->flags & SWV_FRAME_INTERRUPTED) ||
               !has_rival(cursor, at < sp + 2 * WORD ? at : sp + 2 * WORD, entry, true);
    bool is_near = at - sp <= MAX_SEARCHED_BYTES;
    if (verdict == YES && !is_denied)
        return !has_rival(cursor, is_near ? at : sp + MAX_SEARCHED_BYTES, entry, false);
    if (!is_near || !is_chain(cursor, at, record) || is_copy(cursor, at, record))
        return false;
    /* Rivals may be left over from earlier calls, so a frame that fits its prologue overrules them.
     */
    return (!has_rival(cursor, at, 0, false) && !has_rival_in_register(cursor)) ||
           swvi_prologue_makes(cursor, at - sp) || swvi_is_tagged_frame(cursor, at);
}

bool swvi_caller_by_record(struct swvi_cursor *cursor, enum swvi_shape shape,
                           struct swvi_guess *guess)
{
    uintptr_t sp = cursor->regs.value[ARCH_SP], at = sp;
    struct record record;
    if ((shape != SHAPE_PUSHED_FP && !swvi_regs_get(&cursor->regs, ARCH_FP, &at)) ||
        !read_record(cursor, at, sp, &record) || !is_own(cursor, shape, at, record))
        return false;
    guess->caller.pc = record.pc;
    guess->caller.known = ISA_RECORD_GIVES_CFA ? REG_BIT(ARCH_SP) : 0;
    guess->caller.value[ARCH_SP] = at + sizeof record;
    swvi_regs_set(&guess->caller, ARCH_FP, record.fp);
    guess->trust = SWV_TRUST_FRAME_POINTER;
    guess->is_rough = true;
    return true;
}
