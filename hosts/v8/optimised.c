/*
 * Three things can tell, in this order:
 *   - A translation is exact, but only calls that may run JavaScript have one, and exits do.
 *   - The table of positions covers the code that is in line. Before V8 14, Maglev has none.
 *   - Else the nearest translations on either side show what the pc lies within.
 */
#include "hosts/v8/optimised.h"

#include <string.h>

#include "base/util.h"
#include "hosts/v8/branches.h"
#include "hosts/v8/callbacks.h"
#include "hosts/v8/function.h"
#include "hosts/v8/gap.h"
#include "hosts/v8/lines.h"
#include "hosts/v8/translation.h"

/* Code that is out of line may have such code of its own. */
#define MOST_WAYS_IN 4

/* A prologue comes before the table's first entry, and Maglev resumes a generator at position 0. */
static int32_t or_definition(struct v8_position position)
{
    return position.position > 0 ? position.position : V8_AT_DEFINITION;
}

/*
 * Maglev compiles the body of a short loop twice, and the second time all of it gets the position
 * of the loop. An inlined call has its own position from the first time, if it has only one twin.
 */
static NOINLINE int32_t position_of_twin(const struct v8_heap *heap, const struct v8_deopt *deopt,
                                         int32_t index, const struct v8_inlining *inlining)
{
    const struct v8_position call = inlining->call;
    struct v8_inlining other = {.callee = deopt->shared};
    if ((call.inlining != V8_NOT_INLINED &&
         !swvi_v8_read_inlining(heap, deopt, call.inlining, &other)) ||
        !swvi_v8_is_at_loop(heap, other.callee, call.position))
        return call.position;
    int32_t position = call.position, twins = 0;
    while (index-- && swvi_v8_read_inlining(heap, deopt, index, &other)) {
        if (other.callee == inlining->callee && other.call.inlining == call.inlining &&
            other.call.position > call.position) {
            position = other.call.position;
            twins++;
        }
    }
    return twins == 1 ? position : call.position;
}

static bool nest_of_position(const struct v8_heap *heap, const struct v8_code *code,
                             const struct v8_deopt *deopt, struct v8_position position,
                             struct v8_nest *nest)
{
    struct v8_inlining inlining;
    v8_nest_clear(nest);
    for (; position.inlining != V8_NOT_INLINED; position = inlining.call) {
        if (nest->is_trimmed || !swvi_v8_read_inlining(heap, deopt, position.inlining, &inlining))
            return false;
        if (code->tier == V8_TIER_MAGLEV)
            inlining.call.position = position_of_twin(heap, deopt, position.inlining, &inlining);
        v8_nest_add(nest, inlining.callee, or_definition(position));
    }
    v8_nest_add(nest, deopt->shared, or_definition(position));
    for (uint32_t low = 0, high = nest->count - 1; low < high; low++, high--) {
        uintptr_t shared = nest->shared[low];
        int32_t place = nest->positions[low];
        nest->shared[low] = nest->shared[high];
        nest->positions[low] = nest->positions[high];
        nest->shared[high] = shared;
        nest->positions[high] = place;
    }
    return !nest->is_trimmed;
}

static struct v8_array table_of(const struct v8_heap *heap, const struct v8_code *code)
{
    return swvi_v8_bytes(heap, v8_word(heap, code->object + heap->build->at.code_positions));
}

/* The table ends before the code that is out of line, which must not get its last entry. */
static bool nest_by_table(const struct v8_heap *heap, const struct v8_code *code,
                          const struct v8_deopt *deopt, struct v8_array table, uint32_t offset,
                          struct v8_nest *nest)
{
    struct v8_entry entry;
    struct v8_branches branches;
    for (int i = 0; i < MOST_WAYS_IN; i++, offset = branches.way_in.from) {
        if (!swvi_v8_find_entry(heap, table, (int32_t)offset, &entry))
            return false;
        if (!entry.is_last || !swvi_v8_find_branches(heap, code, deopt, offset, &branches) ||
            (int32_t)branches.way_in.to <= entry.offset || !branches.way_in.to)
            break;
    }
    return nest_of_position(heap, code, deopt, entry.position, nest);
}

/*
 * Finds the nearest checks or calls on either side. A side that has none has the code's end. For
 * code that is out of line, they are those of the jump to it.
 */
static bool find_neighbours(const struct v8_heap *heap, const struct v8_code *code,
                            const struct v8_deopt *deopt, uint32_t offset, struct v8_call *before,
                            struct v8_call *after, struct v8_branch *way_in)
{
    struct v8_branches branches;
    *way_in = (struct v8_branch){0};
    for (int i = 0; i < MOST_WAYS_IN; i++, offset = branches.way_in.from) {
        swvi_v8_calls_around(heap, code, deopt, offset, before, after);
        if (!swvi_v8_find_branches(heap, code, deopt, offset, &branches))
            return false;
        struct v8_branch check = branches.check_before;
        if (check.to && check.from >= before->offset)
            *before = (struct v8_call){check.from, v8_exit_at(deopt, check.to)};
        check = branches.check_after;
        if (check.to && check.from < after->offset)
            *after = (struct v8_call){check.from, v8_exit_at(deopt, check.to)};
        if (branches.way_in.to <= before->offset || swvi_v8_is_in_line(heap, code, offset))
            break;
        *way_in = branches.way_in;
    }
    return true;
}

static bool read_neighbour(const struct v8_heap *heap, const struct v8_deopt *deopt, int32_t exit,
                           int32_t otherwise, struct v8_nest *nest)
{
    if (exit != V8_NO_EXIT)
        return swvi_v8_read_translation(heap, deopt, exit, nest);
    v8_nest_clear(nest);
    v8_nest_add(nest, deopt->shared, otherwise);
    return true;
}

static NOINLINE bool nest_by_neighbours(const struct v8_heap *heap, const struct v8_code *code,
                                        const struct v8_deopt *deopt, uint32_t offset, bool is_call,
                                        struct v8_nest *nest)
{
    struct v8_call before, after;
    struct v8_branch way_in;
    struct v8_nest next;
    if (!find_neighbours(heap, code, deopt, offset, &before, &after, &way_in) ||
        !read_neighbour(heap, deopt, before.exit, V8_FUNCTION_ENTRY, nest) ||
        !read_neighbour(heap, deopt, after.exit, INT32_MAX, &next))
        return false;
    struct v8_gap gap = {
        nest,
        &next,
        0,
        before.exit >= (int32_t)deopt->eager_exits,
        after.exit >= (int32_t)deopt->eager_exits,
        swvi_v8_has_allocated(heap, code, before.offset, way_in.to ? way_in.from : offset),
        swvi_v8_will_loop(heap, code, way_in.to ? way_in.from : offset, after.offset)};
    while (gap.depth + 1 < nest->count && gap.depth + 1 < next.count &&
           nest->positions[gap.depth] == next.positions[gap.depth] &&
           nest->shared[gap.depth + 1] == next.shared[gap.depth + 1])
        gap.depth++;
    swvi_v8_settle_gap(heap, deopt, &gap, after.offset - before.offset,
                       swvi_v8_purpose_at(heap, code, offset, is_call, way_in));
    swvi_v8_find_positions(heap, nest);
    return true;
}

/* Reads a neighbour as the table would have it: with positions, and without builtins. */
static void read_side(const struct v8_heap *heap, const struct v8_deopt *deopt, int32_t exit,
                      struct v8_nest *side)
{
    uint32_t count =
        exit != V8_NO_EXIT && swvi_v8_read_translation(heap, deopt, exit, side) ? side->count : 0;
    v8_nest_clear(side);
    for (uint32_t i = 0; i < count; i++)
        if (swvi_v8_script_of(heap, side->shared[i]))
            v8_nest_add(side, side->shared[i], side->positions[i]);
    swvi_v8_find_positions(heap, side);
}

static bool begin_alike(const struct v8_nest *one, const struct v8_nest *other, uint32_t count)
{
    return one->count >= count && other->count >= count &&
           memcmp(one->shared, other->shared, count * sizeof *one->shared) == 0;
}

/*
 * A position that is still that of a loop must come from a neighbour: exactly from one in the same
 * inlined call, and else roughly from the one before.
 */
static NOINLINE void mend_loops(const struct v8_heap *heap, const struct v8_code *code,
                                const struct v8_deopt *deopt, uint32_t offset, struct v8_nest *nest)
{
    uint32_t loops = 0;
    for (uint32_t depth = 0; depth < nest->count; depth++)
        loops |= (uint32_t)swvi_v8_is_at_loop(heap, nest->shared[depth], nest->positions[depth])
                 << depth;
    nest->approximate = loops;
    struct v8_call calls[2];
    struct v8_branch way_in;
    if (!loops || !find_neighbours(heap, code, deopt, offset, &calls[0], &calls[1], &way_in))
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++) {
        struct v8_nest side;
        read_side(heap, deopt, calls[i].exit, &side);
        for (uint32_t depth = 0; depth < nest->count; depth++) {
            if (!(nest->approximate >> depth & 1))
                continue;
            bool is_same_call = begin_alike(nest, &side, depth + 2);
            if (is_same_call || (i == 0 && begin_alike(nest, &side, depth + 1)))
                nest->positions[depth] = side.positions[depth];
            nest->approximate ^= (uint32_t)is_same_call << depth;
        }
    }
}

static bool nest_at_exit(const struct v8_heap *heap, const struct v8_deopt *deopt, int32_t exit,
                         struct v8_nest *nest)
{
    if (!swvi_v8_read_translation(heap, deopt, exit, nest))
        return false;
    swvi_v8_find_positions(heap, nest);
    return true;
}

static int32_t exit_of_call(const struct v8_heap *heap, const struct v8_code *code,
                            const struct v8_deopt *deopt, uint32_t offset)
{
    struct v8_call before, after;
    swvi_v8_calls_around(heap, code, deopt, offset, &before, &after);
    return before.offset == offset ? before.exit : V8_NO_EXIT;
}

bool swvi_v8_find_nest(const struct v8_heap *heap, const struct v8_code *code,
                       const struct v8_deopt *deopt, uint32_t offset, bool is_exact,
                       struct v8_nest *nest)
{
    int32_t exit = v8_exit_at(deopt, offset);
    if (!is_exact && exit < (int32_t)deopt->eager_exits)
        exit = exit_of_call(heap, code, deopt, offset);
    if (exit != V8_NO_EXIT)
        return nest_at_exit(heap, deopt, exit, nest);
    offset -= !is_exact;
    struct v8_array table = table_of(heap, code);
    if (!table.length)
        return nest_by_neighbours(heap, code, deopt, offset, !is_exact, nest);
    if (!nest_by_table(heap, code, deopt, table, offset, nest))
        return false;
    if (code->tier == V8_TIER_MAGLEV)
        mend_loops(heap, code, deopt, offset, nest);
    swvi_v8_restore_builtins(heap, deopt, nest);
    return true;
}

void swvi_v8_find_bare_nest(const struct v8_heap *heap, const struct v8_code *code,
                            uintptr_t shared, uint32_t offset, struct v8_nest *nest)
{
    struct v8_entry entry;
    v8_nest_clear(nest);
    bool has_entry = swvi_v8_find_entry(heap, table_of(heap, code), (int32_t)offset, &entry);
    nest->is_trimmed = has_entry && entry.position.inlining != V8_NOT_INLINED;
    nest->approximate = !has_entry || nest->is_trimmed;
    v8_nest_add(nest, shared, nest->approximate ? V8_AT_DEFINITION : or_definition(entry.position));
}
