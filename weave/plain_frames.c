/*
 * The fast loops of a capture. A frame is plain if its rule is in the wide cache or is one that a
 * VM repeats, is plain itself, and leads to a caller higher up the same stack. The loops store
 * exactly what the general step in physical.c would, and leave any other frame to it.
 */
#include "base/valgrind.h"
#include "weave/weave.h"

/* The registers that are known of a frame that made a call. */
#define CALLER_REGS (ARCH_CALLEE_SAVED_MASK | REG_BIT(ARCH_SP))

#define RULES_AHEAD 48

struct place {
    const swv_module *module; /* as frames point to it; NULL if the general step must find it */
    uint64_t salt;
};

/* A module that has been copied into the buffer holds a frame, so it is still loaded. */
static struct place find_place(const struct weave *weave, uintptr_t address)
{
    for (size_t i = 0; i < COPIED_MODULES && i < weave->module_count; i++) {
        const swv_module *copy = weave->modules[i];
        if (address - copy->start < copy->end - copy->start)
            return (struct place){copy, swvi_cursor_salt(&weave->cursor, copy->id)};
    }
    const struct swvi_module *module = swvi_module_permanent(address);
    return (struct place){module ? &module->info : NULL, weave->cursor.base_salt};
}

/* Choosing an address needs no branch, which would be mispredicted in most samples. */
static ALWAYS_INLINE void restore_registers(const struct swvi_packed_rule *rule, uintptr_t cfa,
                                            const struct physical *frame, struct physical *caller)
{
#pragma GCC unroll 32
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++) {
        uintptr_t saved = cfa + (uintptr_t)rule->saved[i];
        uintptr_t unchanged = (uintptr_t)&frame->callee_saved[i];
        caller->callee_saved[i] = swvi_load(rule->saved[i] == PACKED_UNCHANGED ? unchanged : saved);
    }
}

static ALWAYS_INLINE uint32_t restored_by(const struct swvi_packed_rule *rule)
{
    uint32_t restored = 0;
#pragma GCC unroll 32
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        restored |= rule->saved[i] == PACKED_UNCHANGED ? 0 : REG_BIT(swvi_callee_saved[i]);
    return restored;
}

/* Where a loop stands. The frame's other registers are in its `struct physical`. */
struct position {
    uintptr_t pc, sp;
    uintptr_t low, size; /* of the stack */
    uint32_t known;
    uint8_t trust;
};

static ALWAYS_INLINE struct position position_of(const struct swvi_cursor *cursor)
{
    return (struct position){cursor->regs.pc,     cursor->regs.value[ARCH_SP], cursor->memory.low,
                             cursor->memory.size, cursor->regs.known,          cursor->trust};
}

static ALWAYS_INLINE void leave_at(struct swvi_cursor *cursor, struct position at)
{
    cursor->regs.pc = at.pc;
    cursor->regs.value[ARCH_SP] = at.sp;
    cursor->regs.known = at.known;
    cursor->trust = at.trust;
}

/* Fills the frame and moves to its caller, unless the rule leads off the stack or down it. */
static ALWAYS_INLINE bool fill_frame(struct physical *frame, const struct swvi_packed_rule *rule,
                                     struct position *at)
{
    uintptr_t fp = frame->callee_saved[ARCH_CALLEE_SAVED_FP];
    uintptr_t cfa = (rule->flags & PACKED_FROM_FP ? fp : at->sp) + (uintptr_t)rule->cfa_offset;
    if (UNLIKELY(cfa <= at->sp || cfa - at->low > at->size ||
                 cfa - at->low < rule->plain_reach * sizeof cfa))
        return false;
    swvi_clear_physical(frame);
    frame->node.frame.pc = at->pc;
    frame->node.frame.sp = at->sp;
    frame->node.frame.cfa = cfa;
    frame->node.frame.flags = SWV_FRAME_PHYSICAL;
    frame->node.frame.trust = at->trust;
    frame->known = at->known;
    restore_registers(rule, cfa, frame, frame + 1);
    at->pc = swvi_strip_return(swvi_load(cfa + (uintptr_t)rule->saved[PACKED_RA]));
    at->sp = cfa;
    return true;
}

/*
 * In a sample each rule misses the processor's caches, and the next pc waits for it. Code that
 * keeps frame pointers tells those pcs sooner. In other code this soon stops, and does no harm.
 */
static NOINLINE void fetch_rules_ahead(const struct swvi_memory *stack, uintptr_t fp,
                                       const swv_module *module)
{
    for (int i = 0; i < RULES_AHEAD && swvi_on_stack(stack, fp, 2 * sizeof fp); i++) {
        uintptr_t pc = swvi_strip_return(swvi_load(fp + sizeof fp));
        if (pc - module->start >= module->end - module->start)
            break;
        __builtin_prefetch(&swvi_wide[swvi_wide_home(pc)]);
        fp = swvi_load(fp);
    }
}

/*
 * Each of the next two fills the frames from `frame` up to at most `last`, and returns the first
 * that it did not fill. That one has its callee-saved registers, as `frame` must have, and the rest
 * of its state is left in the cursor.
 */
static struct physical *fill_repeated(struct swvi_cursor *cursor, struct physical *frame,
                                      const struct physical *last)
{
    const struct swvi_repeat repeat = *cursor->repeat;
    const uint32_t restored = restored_by(&repeat.rule);
    struct position at = position_of(cursor);
    for (; frame < last && at.pc - 1 - repeat.start < repeat.length; frame++) {
        if (swvi_code_find(at.pc - 1) || !fill_frame(frame, &repeat.rule, &at))
            break;
        at.known = (at.known | restored) & ~repeat.lost;
    }
    leave_at(cursor, at);
    return frame;
}

static ALWAYS_INLINE struct physical *fill_cached(struct weave *weave, struct physical *frame,
                                                  const struct physical *last, bool knows_all)
{
    struct swvi_cursor *cursor = &weave->cursor;
    struct physical *first = frame;
    struct position at = position_of(cursor);
    at.known = knows_all ? CALLER_REGS : at.known & CALLER_REGS;
    at.trust = SWV_TRUST_UNWIND_DATA;
    uintptr_t address = swvi_lookup_address(at.pc, cursor->flags), start = 0, length = 0;
    uint64_t key = swvi_cursor_key(cursor);
    struct place place = {0};
    for (; frame < last; frame++) {
        if (UNLIKELY(address - start >= length)) {
            if (!(place = find_place(weave, address)).module)
                break;
            start = place.module->start;
            length = place.module->end - start;
            if (weave->named)
                fetch_rules_ahead(&cursor->memory, frame->callee_saved[ARCH_CALLEE_SAVED_FP],
                                  place.module);
        }
        struct swvi_packed_rule rule;
        uintptr_t pc = at.pc;
        if (UNLIKELY(!swvi_wide_find(pc, key ^ place.salt, &rule) || !rule.plain_reach) ||
            !fill_frame(frame, &rule, &at))
            break;
        frame->node.frame.function_start = pc - rule.function_offset;
        frame->node.frame.module = place.module;
        if (!knows_all)
            at.known |= restored_by(&rule);
        key = at.pc;
        address = at.pc - 1;
    }
    if (frame == first)
        return frame;
    first->known = cursor->regs.known;
    first->node.frame.trust = cursor->trust;
    leave_at(cursor, at);
    return frame;
}

/* Valgrind has to be told of each word that a step loads, which only the general step does. */
static bool may_be_plain(const struct swvi_cursor *cursor)
{
    const uint32_t needed = REG_BIT(ARCH_SP) | REG_BIT(ARCH_FP);
    return !cursor->uncached && !(cursor->flags & SWV_FRAME_SCANNED) &&
           (cursor->regs.known & needed) == needed && !swvi_under_valgrind;
}

void swvi_weave_plain_frames(struct weave *weave, const char *limit)
{
    struct swvi_cursor *cursor = &weave->cursor;
    struct physical *first = weave->frames + weave->depth, *next = first;
    if (!may_be_plain(cursor))
        return;
#pragma GCC unroll 32
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        first->callee_saved[i] = cursor->regs.value[swvi_callee_saved[i]];
    const struct physical *last = first + (size_t)(limit - (char *)first) / sizeof *first - 1;
    if (weave->repeat.index == cursor->index)
        next = fill_repeated(cursor, first, last);
    /* The usual case gets a loop of its own, which has fewer variables. */
    next = (cursor->regs.known & CALLER_REGS) == CALLER_REGS
               ? fill_cached(weave, next, last, true)
               : fill_cached(weave, next, last, false);
    if (next == first)
        return;

    /* Only the first frame can have been interrupted. */
    first->node.frame.flags |= cursor->flags;
    first->context = cursor->flags & SWV_FRAME_INTERRUPTED ? cursor->interrupted : NULL;

#pragma GCC unroll 32
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        cursor->regs.value[swvi_callee_saved[i]] = next->callee_saved[i];
    cursor->flags = 0;
    cursor->index += (int)(next - first);
    weave->depth += (int)(next - first);
}
