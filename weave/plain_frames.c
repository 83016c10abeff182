/*
 * The fast loop of a capture. A frame is plain if its rule is in the wide cache, is plain itself,
 * and leads to a caller higher up the same stack. The loop stores exactly what the general step in
 * physical.c would, and leaves any other frame to it.
 */
#include "base/valgrind.h"
#include "weave/weave.h"

/* The registers that are known of a frame that made a call. */
#define CALLER_REGS (ARCH_CALLEE_SAVED_MASK | REG_BIT(ARCH_SP))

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

/*
 * Fills the frames from `frame` up to at most `last`, and returns the first that it did not fill.
 * That one has its registers, as `frame` must have, and its pc and sp are left in the cursor.
 */
static struct physical *fill_frames(struct weave *weave, struct physical *frame,
                                    const struct physical *last)
{
    struct swvi_cursor *cursor = &weave->cursor;
    const uintptr_t low = cursor->memory.low, size = cursor->memory.size;
    uintptr_t pc = cursor->regs.pc, sp = cursor->regs.value[ARCH_SP];
    uintptr_t address = swvi_lookup_address(pc, cursor->flags), start = 0, length = 0;
    uint64_t key = swvi_cursor_key(cursor);
    struct place place = {0};
    for (; frame < last; frame++) {
        if (UNLIKELY(address - start >= length)) {
            if (!(place = find_place(weave, address)).module)
                break;
            start = place.module->start;
            length = place.module->end - start;
        }
        struct swvi_packed_rule rule;
        if (UNLIKELY(!swvi_wide_find(pc, key ^ place.salt, &rule) || !rule.plain_reach))
            break;
        uintptr_t fp = frame->callee_saved[ARCH_CALLEE_SAVED_FP];
        uintptr_t cfa = (rule.flags & PACKED_FROM_FP ? fp : sp) + (uintptr_t)rule.cfa_offset;
        if (UNLIKELY(cfa <= sp || cfa - low > size || cfa - low < rule.plain_reach * sizeof sp))
            break;
        swvi_clear_physical(frame);
        frame->node.frame.pc = pc;
        frame->node.frame.sp = sp;
        frame->node.frame.cfa = cfa;
        frame->node.frame.function_start = pc - rule.function_offset;
        frame->node.frame.module = place.module;
        frame->node.frame.flags = SWV_FRAME_PHYSICAL;
        frame->node.frame.trust = SWV_TRUST_UNWIND_DATA;
        frame->known = CALLER_REGS;
        restore_registers(&rule, cfa, frame, frame + 1);
        key = pc = swvi_strip_return(swvi_load(cfa + (uintptr_t)rule.saved[PACKED_RA]));
        address = pc - 1;
        sp = cfa;
    }
    cursor->regs.pc = pc;
    cursor->regs.value[ARCH_SP] = sp;
    return frame;
}

/* Valgrind has to be told of each word that a step loads, which only the general step does. */
static bool may_be_plain(const struct swvi_cursor *cursor)
{
    return !cursor->uncached && !(cursor->flags & SWV_FRAME_SCANNED) &&
           (cursor->regs.known & CALLER_REGS) == CALLER_REGS && !swvi_under_valgrind;
}

void swvi_weave_plain_frames(struct weave *weave, const char *limit)
{
    struct swvi_cursor *cursor = &weave->cursor;
    struct physical *first = weave->frames + weave->depth;
    if (!may_be_plain(cursor))
        return;
#pragma GCC unroll 32
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        first->callee_saved[i] = cursor->regs.value[swvi_callee_saved[i]];
    size_t room = (size_t)(limit - (char *)first) / sizeof *first;
    struct physical *next = fill_frames(weave, first, first + room - 1);
    if (next == first)
        return;

    /* Only the first frame can have been interrupted, or found other than by unwind data. */
    first->node.frame.flags |= cursor->flags;
    first->node.frame.trust = cursor->trust;
    first->context = cursor->flags & SWV_FRAME_INTERRUPTED ? cursor->interrupted : NULL;
    first->known = cursor->regs.known;

#pragma GCC unroll 32
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        cursor->regs.value[swvi_callee_saved[i]] = next->callee_saved[i];
    cursor->regs.known = CALLER_REGS;
    cursor->flags = 0;
    cursor->trust = SWV_TRUST_UNWIND_DATA;
    cursor->index += (int)(next - first);
    weave->depth += (int)(next - first);
}
