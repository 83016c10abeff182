#include "hosts/lua/jit/bracket.h"

#include "base/util.h"
#include "hosts/lua/jit/stretch.h"

#define MAX_COMPARISON 16 /* bytes of code before its jump */

/* The top of the loop is the one place in the code that is known. */
static void cut_at_loop(const struct lj_reader *reader, const struct lj_trace *trace,
                        const struct lj_guards *guards, uint32_t offset, struct lj_bracket *bracket)
{
    if (!trace->loop_offset || guards->previous > trace->loop_offset ||
        guards->next < trace->loop_offset)
        return;
    unsigned loop = swvi_lj_loop_snapshot(reader, trace);
    if (loop <= bracket->first || loop > bracket->last)
        return;
    if (offset < trace->loop_offset)
        bracket->last = (uint16_t)(loop - 1);
    else
        bracket->first = (uint16_t)loop;
}

/* Keeps the stretches from the first to the last that has a call between the guards. */
static void keep_callers(const struct lj_reader *reader, const struct lj_trace *trace,
                         const struct lj_guards *guards, struct lj_bracket *bracket)
{
    struct lj_bracket all = *bracket;
    bool found = false;
    for (unsigned number = all.first; number <= all.last; number++) {
        struct lj_margins margins = swvi_lj_read_margins(reader, trace, number);
        if (number == guards->first_exit ? margins.calls_after_guards
                                         : margins.calls_before_guards) {
            bracket->first = found ? bracket->first : (uint16_t)number;
            bracket->last = (uint16_t)number;
            found = true;
        }
    }
}

static NOINLINE struct lj_bracket between_guards(const struct lj_reader *reader,
                                                 const struct lj_compiled *compiled,
                                                 uint32_t offset, enum lj_wait wait)
{
    const struct lj_trace *trace = &compiled->trace;
    struct lj_guards guards = swvi_lj_guards_around(reader, compiled, offset);
    struct lj_bracket bracket = {(uint16_t)guards.first_exit, (uint16_t)guards.last_exit};
    /* A step of the collector is followed at once by a guard of its own. */
    if (bracket.first >= bracket.last || guards.next <= offset || wait == LJ_WAITS_FOR_COLLECTOR)
        return (struct lj_bracket){bracket.last, bracket.last};
    if (guards.next - offset > MAX_COMPARISON &&
        swvi_lj_read_margins(reader, trace, bracket.last).begins_with_comparison)
        bracket.last--;
    cut_at_loop(reader, trace, &guards, offset, &bracket);
    if (wait != LJ_WAITS_FOR_NOTHING && bracket.last - bracket.first < LJ_MAX_BRACKET)
        keep_callers(reader, trace, &guards, &bracket);
    return bracket;
}

struct lj_bracket swvi_lj_bracket(const struct lj_reader *reader,
                                  const struct lj_compiled *compiled, uintptr_t address,
                                  enum lj_wait wait)
{
    if (reader->vm->build.snapshot_form != LJ_SNAPSHOTS_PLACED)
        return between_guards(reader, compiled, (uint32_t)(address - compiled->trace.code), wait);
    uint16_t number = (uint16_t)swvi_lj_snapshot_at(reader, &compiled->trace, address);
    return (struct lj_bracket){number, number};
}
