/* Finding a caller by a derived rule, once the stack has borne the rule out. */
#include "native/call_site.h"
#include "native/derive.h"
#include "native/guess.h"

#define WORD sizeof(uintptr_t)

/* How far up the stack, in words, a call that leads here is looked for; and how many are tried. */
#define MAX_ENTRY_WORDS 512
#define MAX_ENTRY_TRIES 4

/*
 * The machine cannot see that a push is what an epilogue reads back by way of fp. Such a slot is
 * under sp until the push has run, so only a rule that counts from sp may name one there.
 */
static bool locate(struct swvi_cursor *cursor, const struct swvi_derived *rule,
                   struct swvi_location location, uintptr_t cfa, uintptr_t *value)
{
    *value = cfa;
    if (location.where == SWVI_UNDEFINED ||
        (location.where != SWVI_AT_CFA && !swvi_regs_get(&cursor->regs, location.reg, value)))
        return false;
    *value += (uintptr_t)location.offset;
    bool by_sp = rule->cfa.where == SWVI_IS_REG && rule->cfa.reg == ARCH_SP;
    uintptr_t lowest = cursor->regs.value[ARCH_SP] - (by_sp ? ARCH_RED_ZONE : 0);
    return location.where == SWVI_IS_REG ||
           (*value >= lowest && swvi_read_word(&cursor->memory, *value, value));
}

/* The caller as the rule has it. False unless that has a likely sp and a return address. */
static bool follow(struct swvi_cursor *cursor, const struct swvi_derived *rule,
                   struct swvi_regs *caller)
{
    uintptr_t cfa;
    if (!locate(cursor, rule, rule->cfa, 0, &cfa))
        return false;
    cfa += (uintptr_t)rule->cfa_addend;
    *caller = cursor->regs;
    caller->known &= ARCH_CALLEE_SAVED_MASK;
    swvi_regs_set(caller, ARCH_SP, cfa);
    if (cfa % WORD || cfa - cursor->regs.value[ARCH_SP] > MAX_GUESSED_FRAME ||
        !locate(cursor, rule, rule->return_address, cfa, &caller->pc) ||
        !swvi_is_return_address(cursor, caller->pc))
        return false;
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++) {
        unsigned reg = swvi_callee_saved[i];
        if (rule->saved[i].where != SWVI_SAME)
            caller->known = locate(cursor, rule, rule->saved[i], cfa, &caller->value[reg])
                                ? caller->known | REG_BIT(reg)
                                : caller->known & ~REG_BIT(reg);
    }
    return true;
}

static bool is_fp(const struct swvi_cursor *cursor, uintptr_t value)
{
    uintptr_t fp;
    return swvi_regs_get(&cursor->regs, ARCH_FP, &fp) && fp == value;
}

/* Whether the rule's frame ends with a frame record, and fp points to it: two witnesses agree. */
static bool meets_fp(const struct swvi_cursor *cursor, const struct swvi_derived *rule,
                     const struct swvi_regs *caller)
{
    return swvi_saves_record(rule) && is_fp(cursor, caller->value[ARCH_SP] - 2 * WORD);
}

/*
 * HotSpot's interpreter takes room for its locals from its caller's frame, and keeps the caller's
 * true sp just under its own frame record. If the rule meets fp from that sp, fp is the frame's
 * own.
 */
static bool meets_fp_from_kept_sp(struct swvi_cursor *cursor, struct swvi_derived *rule,
                                  struct swvi_regs *caller)
{
    uintptr_t sp = cursor->regs.value[ARCH_SP], kept;
    if (!swvi_read_word(&cursor->memory, sp - 3 * WORD, &kept) || kept - sp > MAX_GUESSED_FRAME)
        return false;
    rule->cfa.offset += (int32_t)(kept - sp);
    return follow(cursor, rule, caller) && meets_fp(cursor, rule, caller);
}

/* What the path from the function that the caller called says of a frame with this CFA. */
static NOINLINE enum swvi_verdict ask_entry(struct swvi_cursor *cursor, uintptr_t return_address,
                                            uintptr_t cfa, struct swvi_derived *rule)
{
    uintptr_t entry, found;
    if (!swvi_find_callee(cursor, return_address, &entry) ||
        !swvi_derive_from_entry(cursor, entry, rule))
        return MAYBE;
    if (rule->basis == BASIS_UNREACHABLE)
        return NO;
    return !locate(cursor, rule, rule->cfa, 0, &found) ? MAYBE : found == cfa ? YES : NO;
}

static bool is_in_module(struct swvi_cursor *cursor)
{
    return swvi_cursor_module(cursor, swvi_lookup_address(cursor->regs.pc, cursor->flags));
}

/* Whether the calls that the rule's path stepped over can return. On a risky path, doubt is NO. */
static enum swvi_verdict calls_return(struct swvi_cursor *cursor, const struct swvi_derived *rule)
{
    if (rule->call_count > LISTED_CALLS && (rule->is_risky || is_in_module(cursor)))
        return NO;
    enum swvi_verdict least = rule->call_count > LISTED_CALLS ? MAYBE : YES;
    for (unsigned i = 0; i < rule->call_count && i < LISTED_CALLS; i++) {
        uintptr_t entry;
        bool is_known =
            swvi_find_callee(cursor, cursor->regs.pc + (uintptr_t)rule->calls[i], &entry);
        enum swvi_verdict verdict = is_known ? swvi_derive_returns(cursor, entry) : MAYBE;
        if (verdict == NO || (verdict == MAYBE && is_known && rule->is_risky))
            return NO;
        least = verdict < least ? verdict : least;
    }
    return least;
}

/*
 * A path is sound if all its calls can return. If that is not known, it must keep the alignment, or
 * else agree with the path from the entry. A frame that is in a call may be in one that never
 * returns, so there the path from the entry must at least not contradict it.
 */
static bool is_borne_out(struct swvi_cursor *cursor, struct swvi_derived *rule,
                         const struct swvi_regs *caller)
{
    if (rule->basis == BASIS_CERTAIN)
        return true;
    uintptr_t cfa = caller->value[ARCH_SP];
    enum swvi_verdict returns = calls_return(cursor, rule);
    bool is_likely = rule->basis == BASIS_ALIGNED && cfa % 16 == 0 && returns != NO;
    /* A compiler also leaves out what follows a call that cannot return with these arguments. */
    bool may_be_unaligned = returns == YES && (cfa % 16 == 0 || !is_in_module(cursor));
    if ((may_be_unaligned && rule->basis == BASIS_UNALIGNED) ||
        (is_likely && (returns == YES || cursor->flags & SWV_FRAME_INTERRUPTED)))
        return true;
    return ask_entry(cursor, caller->pc, cfa, rule) >= (is_likely ? MAYBE : YES);
}

enum swvi_verdict swvi_caller_by_return(struct swvi_cursor *cursor, struct swvi_guess *guess)
{
    struct swvi_derived rule;
    struct swvi_regs *caller = &guess->caller;
    if (!swvi_derive(cursor, 0, &rule))
        return MAYBE;
    enum swvi_basis basis = rule.basis;
    bool is_found = follow(cursor, &rule, caller);
    guess->trust = SWV_TRUST_FRAME_POINTER;
    guess->is_rough = basis < BASIS_UNALIGNED;
    /* In a prologue, the record that is being made holds the present fp. */
    if (is_found && basis == BASIS_NEW_RECORD)
        return caller->known & REG_BIT(ARCH_FP) && is_fp(cursor, caller->value[ARCH_FP]) ? YES
                                                                                         : MAYBE;
    /* Where not all functions keep fp, a path that has strayed may meet the record of a caller. */
    if (is_found && meets_fp(cursor, &rule, caller))
        return !is_in_module(cursor) || calls_return(cursor, &rule) != NO ? YES : MAYBE;
    if (swvi_sp_is_rough(cursor) && rule.cfa.reg == ARCH_SP)
        return meets_fp_from_kept_sp(cursor, &rule, caller) ? YES : MAYBE;
    guess->trust = SWV_TRUST_DERIVED;
    if (is_found && is_borne_out(cursor, &rule, caller))
        return YES;
    return basis == BASIS_CERTAIN ? NO : MAYBE;
}

/*
 * A return address may be left over from a call that is over. But if that call leads here, and the
 * frame that it builds on the way ends at this very slot, then the slot is the frame's.
 */
bool swvi_caller_by_entry(struct swvi_cursor *cursor, struct swvi_guess *guess)
{
    struct swvi_derived rule = {0};
    uintptr_t slot = cursor->regs.value[ARCH_SP], address, entry;
    if (swvi_sp_is_rough(cursor))
        return false;
    for (unsigned words = 0, tries = 0; words < MAX_ENTRY_WORDS && tries < MAX_ENTRY_TRIES;
         words++, slot += WORD) {
        if (!swvi_read_word(&cursor->memory, slot, &address))
            return false;
        if (swvi_check_call(cursor, address, false, &entry) != YES)
            continue;
        tries++;
        if (ask_entry(cursor, address, slot + WORD, &rule) == YES &&
            follow(cursor, &rule, &guess->caller)) {
            guess->trust = SWV_TRUST_DERIVED;
            guess->is_rough = false;
            return true;
        }
    }
    return false;
}
