#include "hosts/v8/gap.h"

#include "hosts/v8/function.h"
#include "hosts/v8/lines.h"

/* In bytes of code: the longest single operations, such as charCodeAt, take half of this. */
#define WIDEST_EDGE 256

/*
 * The functions run in this order: the rest of each that the gap leaves, the one that it stays in,
 * and the start of each that it enters. Returns the part of the one at a depth of one side.
 */
static struct v8_span span_of(const struct v8_gap *gap, const struct v8_nest *side, uint32_t depth)
{
    struct v8_span span = {side->shared[depth], V8_FUNCTION_ENTRY, INT32_MAX, false, false};
    if (side == gap->before) {
        span.first = side->positions[depth];
        span.first_has_called = gap->is_after_call || depth + 1 < side->count;
    }
    if (side == gap->after || depth == gap->depth) {
        span.last = gap->after->positions[depth];
        span.last_will_call = gap->is_before_call || depth + 1 < gap->after->count;
    }
    return span;
}

/*
 * Whether a function's bytecodes make an inlined call, at another position than the known ones. One
 * that has the position of a loop is a second copy, and the first stands for it.
 */
static bool has_other_call(const struct v8_heap *heap, const struct v8_deopt *deopt,
                           uintptr_t shared, struct v8_range offsets, const int32_t known[2])
{
    uintptr_t bytecode = swvi_v8_bytecode_of(heap, shared);
    struct v8_range positions = swvi_v8_positions_among(heap, bytecode, offsets);
    struct v8_inlining inlining, outer;
    for (int32_t i = 0; i < (int32_t)deopt->inlinings.length; i++) {
        if (!swvi_v8_read_inlining(heap, deopt, i, &inlining))
            return true;
        int32_t position = inlining.call.position;
        if (!v8_range_holds(positions, position) || position == known[0] || position == known[1])
            continue;
        outer.callee = deopt->shared;
        if (inlining.call.inlining != V8_NOT_INLINED &&
            !swvi_v8_read_inlining(heap, deopt, inlining.call.inlining, &outer))
            return true;
        if (outer.callee == shared && !swvi_v8_is_at_loop(heap, shared, position) &&
            swvi_v8_may_call_at(heap, bytecode, offsets, position))
            return true;
    }
    return false;
}

/* Whether a function's part of a gap makes an inlined call that neither neighbour is in. */
static bool has_unseen_call(const struct v8_heap *heap, const struct v8_deopt *deopt,
                            const struct v8_gap *gap, const struct v8_nest *side, uint32_t depth)
{
    const struct v8_span span = span_of(gap, side, depth);
    uintptr_t bytecode = swvi_v8_bytecode_of(heap, span.shared);
    int32_t known[2] = {V8_NO_POSITION, V8_NO_POSITION};
    if (side == gap->before && depth + 1 < side->count)
        known[0] = swvi_v8_bytecode_position(heap, bytecode, span.first);
    if (span.last != INT32_MAX && depth + 1 < gap->after->count)
        known[1] = swvi_v8_bytecode_position(heap, bytecode, span.last);
    if (span.first <= span.last)
        return has_other_call(heap, deopt, span.shared, (struct v8_range){span.first, span.last},
                              known);
    struct v8_range loop = swvi_v8_loop_of(heap, &span);
    return has_other_call(heap, deopt, span.shared, (struct v8_range){span.first, loop.last},
                          known) ||
           has_other_call(heap, deopt, span.shared, (struct v8_range){loop.first, span.last},
                          known);
}

/* The functions of a gap that can have made an instruction, and the last of them. */
struct makers {
    uint32_t count;
    const struct v8_nest *side;
    uint32_t depth;
    int32_t offset;
};

/* One that is in doubt counts as many. */
static struct makers find_makers(const struct v8_heap *heap, const struct v8_deopt *deopt,
                                 const struct v8_gap *gap, enum v8_purpose purpose)
{
    struct makers makers = {0};
    for (uint32_t is_after = 0; is_after < 2; is_after++) {
        const struct v8_nest *side = is_after ? gap->after : gap->before;
        for (uint32_t depth = gap->depth + is_after; depth < side->count; depth++) {
            struct v8_span span = span_of(gap, side, depth);
            /* Moves between registers have no bytecode, and are the outer function's. */
            int32_t offset = depth == gap->depth && purpose == V8_FOR_ANYTHING
                                 ? (span.first < 0 ? 0 : span.first)
                                 : swvi_v8_find_maker(heap, &span, purpose);
            if (offset == V8_UNKNOWN_MAKER || has_unseen_call(heap, deopt, gap, side, depth))
                return (struct makers){.count = UINT32_MAX};
            if (offset != V8_NO_MAKER)
                makers = (struct makers){makers.count + 1, side, depth, offset};
        }
    }
    return makers;
}

/* If the last function of a gap has allocated, all that follows is its own. */
static struct makers find_last_maker(const struct v8_heap *heap, const struct v8_deopt *deopt,
                                     const struct v8_gap *gap)
{
    struct makers makers = find_makers(heap, deopt, gap, V8_FOR_AN_OBJECT);
    bool is_last = makers.depth + 1 == gap->after->count &&
                   (makers.side == gap->after || makers.depth == gap->depth);
    return is_last ? makers : (struct makers){0};
}

/* If the first function of a gap has a loop to end, all that comes before is its own. */
static struct makers find_first_maker(const struct v8_heap *heap, const struct v8_deopt *deopt,
                                      const struct v8_gap *gap)
{
    struct makers makers = find_makers(heap, deopt, gap, V8_FOR_A_LOOP);
    if (makers.count != 1 || makers.side != gap->before || makers.depth + 1 != gap->before->count)
        return (struct makers){0};
    makers.offset = gap->before->positions[makers.depth];
    return makers;
}

/* Whether a function that a gap leaves or enters has a loop in it. */
static bool has_inner_loop(const struct v8_heap *heap, const struct v8_gap *gap)
{
    for (uint32_t is_after = 0; is_after < 2; is_after++) {
        const struct v8_nest *side = is_after ? gap->after : gap->before;
        for (uint32_t depth = gap->depth + 1; depth < side->count; depth++) {
            struct v8_span span = span_of(gap, side, depth);
            if (swvi_v8_find_maker(heap, &span, V8_FOR_A_LOOP) >= 0)
                return true;
        }
    }
    return false;
}

/*
 * Maglev lays out an inlined call in one piece, so what is running on both sides is running here,
 * and that is reported as approximate. A call that runs on one side only begins or ends somewhere
 * between. If only one of the functions can have made this instruction, that one is running. Else,
 * if the gap is soon passed, that blurs the call's edge and no more. But if it may take long, or a
 * whole call may lie in it, that time would be hidden, and the nest is marked as trimmed.
 */
void swvi_v8_settle_gap(const struct v8_heap *heap, const struct v8_deopt *deopt,
                        const struct v8_gap *gap, uint32_t width, enum v8_purpose purpose)
{
    struct v8_nest *nest = gap->before;
    uint32_t depth = purpose == V8_FOR_THE_BUDGET ? 0 : gap->depth;
    if (purpose != V8_FOR_THE_BUDGET) {
        struct makers makers = find_makers(heap, deopt, gap, purpose);
        if (makers.count != 1 && gap->has_allocated)
            makers = find_last_maker(heap, deopt, gap);
        if (makers.count != 1 && gap->will_loop)
            makers = find_first_maker(heap, deopt, gap);
        if (makers.count == 1) {
            if (makers.side != nest)
                *nest = *makers.side;
            depth = makers.depth;
            nest->positions[depth] = makers.offset;
        } else {
            bool is_at_edge = nest->count > depth + 1 || gap->after->count > depth + 1;
            nest->is_trimmed =
                (is_at_edge && (width > WIDEST_EDGE || purpose != V8_FOR_ANYTHING)) ||
                has_inner_loop(heap, gap) || has_unseen_call(heap, deopt, gap, nest, depth);
        }
    }
    nest->approximate = 1U << depth;
    nest->count = depth + 1;
}
