/*
 * Searches from the entry of a function. One goes to a frame's pc. The instructions on the way have
 * built the frame, so it serves functions that never return, and checks a rule that a return gave.
 * The other only asks whether the function can return.
 */
#include "native/x86_64/paths.h"

#define MAX_INSTRUCTIONS 2048
#define MAX_EXIT_INSTRUCTIONS 1024
#define WORD 8

/* At the entry, the CFA is sp + WORD. */
static struct swvi_location saved_at(const struct swvi_paths *paths, uint8_t reg)
{
    const struct swvi_state *state = &paths->path.state;
    struct swvi_value first = {.symbol = reg};
    struct swvi_location location = {.where = SWVI_UNDEFINED};
    if (swvi_same_value(state->regs[reg], first))
        return (struct swvi_location){.where = SWVI_SAME};
    for (unsigned at = state->last_store; at; at = paths->machine.stores[at].previous) {
        struct swvi_value slot = paths->machine.stores[at].address;
        if (slot.symbol == ARCH_SP &&
            swvi_same_value(swvi_machine_load(&paths->machine, state, slot, 0), first))
            location = (struct swvi_location){.where = SWVI_AT_CFA, .offset = slot.offset - WORD};
    }
    return location;
}

static void describe(const struct swvi_paths *paths, struct swvi_derived *derived)
{
    const struct swvi_state *state = &paths->path.state;
    struct swvi_value slot = {.symbol = ARCH_SP}, fp = state->regs[ARCH_FP];
    struct swvi_value pc = swvi_machine_load(&paths->machine, state, slot, 0);
    /* On another path to pc, sp may differ by what alloca took. */
    bool by_fp = swvi_same_value(fp, (struct swvi_value){.symbol = ARCH_SP, .offset = -WORD});
    struct swvi_value base = by_fp ? fp : state->regs[ARCH_SP];
    if (!pc.loaded || pc.symbol != ARCH_SP || pc.offset || base.symbol != ARCH_SP ||
        base.offset > 0 || (paths->sp_loops && !by_fp))
        return;
    derived->basis = BASIS_ENTRY;
    derived->cfa = (struct swvi_location){
        .where = SWVI_IS_REG, .reg = by_fp ? ARCH_FP : ARCH_SP, .offset = WORD - base.offset};
    derived->return_address = (struct swvi_location){.where = SWVI_AT_CFA, .offset = -WORD};
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        derived->saved[i] = saved_at(paths, swvi_callee_saved[i]);
}

void swvi_search_pc(struct swvi_paths *paths, struct swvi_derived *derived)
{
    paths->budget = MAX_INSTRUCTIONS;
    paths->goal = paths->cursor->regs.pc;
    for (enum swvi_event event; (event = swvi_paths_next(paths));) {
        if (event == EVENT_GOAL) {
            describe(paths, derived);
            return;
        }
        paths->has_gaps |= event == EVENT_INDIRECT_JUMP;
    }
    if (!paths->has_gaps)
        derived->basis = BASIS_UNREACHABLE;
}

/*
 * Two jumps besides a switch's leave sp elsewhere than where it began. That of longjmp or a throw
 * has loaded sp. That of an import which is not yet bound goes through a slot, and may well lead to
 * abort().
 */
static bool may_be_switch(const struct swvi_paths *paths)
{
    struct swvi_value sp = paths->path.state.regs[ARCH_SP];
    return sp.symbol == ARCH_SP && swvi_paths_keep_alignment(paths, sp) &&
           paths->instruction.from.kind != OPERAND_GLOBAL;
}

/*
 * A return counts if sp is back where it began. A path that has run into the next
 * function fails that test, but one that has leapt from another function's cold part may pass it.
 */
void swvi_search_exit(struct swvi_paths *paths, struct swvi_derived *derived)
{
    const struct swvi_value first_sp = {.symbol = ARCH_SP};
    paths->budget = MAX_EXIT_INSTRUCTIONS;
    for (enum swvi_event event; (event = swvi_paths_next(paths));) {
        struct swvi_value sp = paths->path.state.regs[ARCH_SP];
        bool is_balanced = swvi_same_value(sp, first_sp);
        if (event == EVENT_RETURN && is_balanced) {
            bool is_sure = !paths->path.calls || !swvi_paths_leaps(paths);
            derived->basis = is_sure ? BASIS_CERTAIN : BASIS_NONE;
            return;
        }
        paths->has_gaps |=
            (event == EVENT_INDIRECT_JUMP && (is_balanced || may_be_switch(paths))) ||
            (event == EVENT_RETURN && (sp.symbol != ARCH_SP || paths->sp_loops));
    }
    if (!paths->has_gaps)
        derived->basis = BASIS_UNREACHABLE;
}
