/*
 * Three things can tell, in this order:
 *   - A translation is exact, but only calls that may run JavaScript have one, and exits do.
 *   - The table of positions covers the code that is in line. Before V8 14, Maglev has none.
 *   - Else the nearest translations on either side show what the pc lies within.
 */
#include "hosts/v8/optimised.h"

#include "base/util.h"
#include "hosts/v8/branches.h"
#include "hosts/v8/translation.h"

/* Code that is out of line may have such code of its own. */
#define MOST_WAYS_IN 4

static bool nest_of_position(const struct v8_heap *heap, const struct v8_deopt *deopt,
                             struct v8_position position, struct v8_nest *nest)
{
    struct v8_inlining inlining;
    v8_nest_clear(nest);
    for (; position.inlining != V8_NOT_INLINED; position = inlining.call) {
        if (nest->is_trimmed || !swvi_v8_read_inlining(heap, deopt, position.inlining, &inlining))
            return false;
        v8_nest_add(nest, inlining.callee, position.position);
    }
    /* The prologue comes before the table's first entry. */
    v8_nest_add(nest, deopt->shared, position.position < 0 ? V8_AT_DEFINITION : position.position);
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
    return nest_of_position(heap, deopt, entry.position, nest);
}

/* Finds the exits of the nearest checks or calls on either side. */
static bool find_neighbours(const struct v8_heap *heap, const struct v8_code *code,
                            const struct v8_deopt *deopt, uint32_t offset, int32_t exits[2])
{
    struct v8_branches branches;
    for (int i = 0; i < MOST_WAYS_IN; i++, offset = branches.way_in.from) {
        struct v8_call before, after;
        swvi_v8_calls_around(heap, code, deopt, offset, &before, &after);
        if (!swvi_v8_find_branches(heap, code, deopt, offset, &branches))
            return false;
        if (branches.check_before.to &&
            (before.exit == V8_NO_EXIT || branches.check_before.from >= before.offset))
            before = (struct v8_call){branches.check_before.from,
                                      v8_exit_at(deopt, branches.check_before.to)};
        if (branches.check_after.to &&
            (after.exit == V8_NO_EXIT || branches.check_after.from < after.offset))
            after.exit = v8_exit_at(deopt, branches.check_after.to);
        exits[0] = before.exit;
        exits[1] = after.exit;
        if (!branches.way_in.to ||
            (before.exit != V8_NO_EXIT && before.offset >= branches.way_in.to))
            break;
    }
    return true;
}

/* Whether the function makes a call between two positions that has been inlined. */
static bool inlines_between(const struct v8_heap *heap, const struct v8_deopt *deopt,
                            uintptr_t shared, int32_t from, int32_t to)
{
    struct v8_inlining inlining, outer;
    for (int32_t i = 0; i < (int32_t)deopt->inlinings.length; i++) {
        if (!swvi_v8_read_inlining(heap, deopt, i, &inlining))
            return true;
        if (inlining.call.position < from || inlining.call.position > to)
            continue;
        outer.callee = deopt->shared;
        if ((inlining.call.inlining != V8_NOT_INLINED &&
             !swvi_v8_read_inlining(heap, deopt, inlining.call.inlining, &outer)) ||
            outer.callee == shared)
            return true;
    }
    return false;
}

static bool nest_at_exit(const struct v8_heap *heap, const struct v8_deopt *deopt, int32_t exit,
                         int32_t otherwise, struct v8_nest *nest)
{
    if (exit != V8_NO_EXIT)
        return swvi_v8_translate(heap, deopt, exit, nest);
    v8_nest_clear(nest);
    v8_nest_add(nest, deopt->shared, otherwise);
    return true;
}

/*
 * Maglev lays out an inlined call in one piece, so what is running on both sides is running here.
 * A call that is running on one side only may be, and so may one that has no exit at all.
 */
static NOINLINE bool nest_by_neighbours(const struct v8_heap *heap, const struct v8_code *code,
                                        const struct v8_deopt *deopt, uint32_t offset,
                                        struct v8_nest *nest)
{
    int32_t exits[2];
    struct v8_nest after;
    if (!find_neighbours(heap, code, deopt, offset, exits) ||
        !nest_at_exit(heap, deopt, exits[0], V8_AT_DEFINITION, nest) ||
        !nest_at_exit(heap, deopt, exits[1], INT32_MAX, &after))
        return false;
    uint32_t last = 0;
    while (last + 1 < nest->count && last + 1 < after.count &&
           nest->positions[last] == after.positions[last] &&
           nest->shared[last + 1] == after.shared[last + 1])
        last++;
    int32_t from = nest->positions[last], to = after.positions[last];
    nest->is_trimmed = nest->count > last + 1 || after.count > last + 1 ||
                       inlines_between(heap, deopt, nest->shared[last], from < to ? from : to,
                                       from < to ? to : from);
    nest->count = last + 1;
    nest->is_approximate = true;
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
        return swvi_v8_translate(heap, deopt, exit, nest);
    offset -= !is_exact;
    struct v8_array table = table_of(heap, code);
    return table.length ? nest_by_table(heap, code, deopt, table, offset, nest)
                        : nest_by_neighbours(heap, code, deopt, offset, nest);
}

void swvi_v8_find_bare_nest(const struct v8_heap *heap, const struct v8_code *code,
                            uintptr_t shared, uint32_t offset, struct v8_nest *nest)
{
    struct v8_entry entry;
    v8_nest_clear(nest);
    nest->is_approximate = !swvi_v8_find_entry(heap, table_of(heap, code), (int32_t)offset, &entry);
    nest->is_trimmed = !nest->is_approximate && entry.position.inlining != V8_NOT_INLINED;
    nest->is_approximate |= nest->is_trimmed;
    v8_nest_add(nest, shared,
                nest->is_approximate || entry.position.position < 0 ? V8_AT_DEFINITION
                                                                    : entry.position.position);
}
