/*
 * The search from a pc to its function's return. Whichever path the code really takes, its frame is
 * the same, so any return will do.
 *
 * Stepping over calls is the one way to go wrong: after a call that never returns stands other
 * code, whose return is not this frame's. Two things here guard against that. sp is a multiple of
 * 16 at every call, and so is the CFA, which fails for a path that runs into the start of a
 * function. And the search goes on for a while after its first return, and gives up if another
 * disagrees. derived_step.c checks the calls themselves.
 */
#include "native/x86_64/paths.h"

#define MAX_INSTRUCTIONS 4096
#define SECOND_OPINION 160 /* instructions that are followed after the first return */
#define WORD 8

/* Other registers hold arguments, and code that takes sp from one of those is changing fibers. */
#define CFA_REGS (ARCH_CALLEE_SAVED_MASK | REG_BIT(ARCH_SP) | REG_BIT(10) | REG_BIT(11))

struct search {
    struct swvi_paths *paths;
    struct swvi_derived *best, candidate;
    bool disagreed;
};

static struct swvi_value load(const struct swvi_paths *paths, struct swvi_value address,
                              int32_t offset)
{
    return swvi_machine_load(&paths->machine, &paths->path.state, address, offset);
}

static struct swvi_value plus(struct swvi_value address, int32_t offset)
{
    return (struct swvi_value){.symbol = address.symbol, .offset = address.offset + offset};
}

static struct swvi_location location_of(struct swvi_value value, struct swvi_value cfa)
{
    if (value.loaded && value.symbol == cfa.symbol)
        return (struct swvi_location){.where = SWVI_AT_CFA, .offset = value.offset - cfa.offset};
    if (value.symbol >= GENERAL_REGS ||
        (value.loaded && value.symbol != ARCH_SP && value.symbol != ARCH_FP))
        return (struct swvi_location){.where = SWVI_UNDEFINED};
    return (struct swvi_location){.where = value.loaded ? SWVI_AT_REG : SWVI_IS_REG,
                                  .reg = value.symbol,
                                  .offset = value.offset};
}

/*
 * A subroutine may keep its return address on a stack of its own, as PCRE2's recursive patterns do.
 * What is on top of that depends on the way taken, so it counts only where there is but one way.
 */
static struct swvi_location return_address_of(const struct swvi_paths *paths, struct swvi_value pc,
                                              struct swvi_value cfa)
{
    struct swvi_location location = location_of(pc, cfa);
    if (location.where != SWVI_UNDEFINED || pc.symbol >= GENERAL_REGS || cfa.symbol != ARCH_SP ||
        cfa.offset || paths->path.calls || paths->path.has_branched || paths->in_module)
        return location;
    return (struct swvi_location){.where = SWVI_AT_REG, .reg = pc.symbol, .offset = pc.offset};
}

/*
 * Makes the candidate the rule of a frame that ends with sp at `cfa`, the pc at `pc`, and these
 * registers. False if no rule can say that.
 */
static bool describe(struct search *search, struct swvi_value cfa, struct swvi_value pc,
                     const struct swvi_value *regs)
{
    struct swvi_derived *rule = &search->candidate;
    /* Where callees pop their arguments, the frame ends with the slot of its return address. */
    if (search->paths->conventions & SWV_DERIVE_CALLEE_POPS)
        cfa = pc.loaded ? plus(pc, WORD) : (struct swvi_value){.symbol = ARCH_SP};
    if (cfa.symbol == NO_SYMBOL || (cfa.symbol == ARCH_SP && cfa.offset < 0) ||
        (pc.loaded ? pc.symbol == ARCH_SP && pc.offset < 0 : pc.offset || pc.symbol == ARCH_SP))
        return false;
    bool is_saved = cfa.symbol >= GENERAL_REGS;
    rule->cfa = location_of(is_saved ? search->paths->machine.symbols[cfa.symbol].origin : cfa,
                            UNKNOWN_VALUE);
    rule->cfa_addend = is_saved ? cfa.offset : 0;
    rule->return_address = return_address_of(search->paths, pc, cfa);
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++) {
        uint8_t reg = swvi_callee_saved[i];
        bool same = swvi_same_value(regs[reg], (struct swvi_value){.symbol = reg});
        rule->saved[i] = same ? (struct swvi_location){0} : location_of(regs[reg], cfa);
    }
    return rule->cfa.where != SWVI_UNDEFINED && REG_BIT(rule->cfa.reg) & CFA_REGS &&
           rule->return_address.where != SWVI_UNDEFINED;
}

static bool same_location(struct swvi_location a, struct swvi_location b)
{
    return a.where == b.where && a.reg == b.reg && a.offset == b.offset;
}

/* Rules with different bases cannot be compared: one epilogue may use fp, and another sp. */
static bool disagree(const struct swvi_derived *a, const struct swvi_derived *b)
{
    return a->cfa.reg == b->cfa.reg && a->cfa.where == b->cfa.where &&
           (a->cfa.offset != b->cfa.offset || a->cfa_addend != b->cfa_addend ||
            !same_location(a->return_address, b->return_address));
}

/*
 * A subroutine that has popped its return address, as sljit's do, shares its caller's frame, and
 * may also have a path to the caller's own return. Its own is the nearer one.
 */
static unsigned rank(const struct swvi_derived *rule)
{
    bool is_subroutine =
        rule->basis >= BASIS_ALIGNED && !swvi_is_at_cfa(rule->return_address, -WORD);
    return rule->basis + (is_subroutine ? BASIS_CERTAIN : 0);
}

/*
 * A linker puts the cold parts of all functions side by side, and a path gets there or back by a
 * leap. Many end in a call that never returns, and the next one has sp aligned as it should be. So
 * has the code after such a call in the same function, whose arguments nothing has popped.
 */
static void adopt(struct search *search)
{
    const struct swvi_path *path = &search->paths->path;
    *search->best = search->candidate;
    search->best->is_risky =
        path->pushes_arguments || (path->calls && swvi_paths_leaps(search->paths));
}

static void offer(struct search *search, enum swvi_basis basis)
{
    struct swvi_paths *paths = search->paths;
    struct swvi_derived *best = search->best, *candidate = &search->candidate;
    candidate->basis = basis;
    candidate->call_count = paths->path.calls;
    memcpy(candidate->calls, paths->path.returns, sizeof candidate->calls);
    /* An unaligned return is believed only once fp has met it, and in a prologue fp cannot yet. */
    bool adds_nothing = basis == BASIS_UNALIGNED && best->basis == BASIS_NEW_RECORD &&
                        same_location(best->cfa, candidate->cfa);
    if (rank(candidate) > rank(best) && !adds_nothing) {
        adopt(search);
        search->disagreed = false;
    } else if (rank(candidate) == rank(best) && basis >= BASIS_ALIGNED) {
        search->disagreed |= disagree(best, candidate);
        /* Each call is a doubt, and a path often passes one that fails, such as a stack guard's. */
        if (!paths->conventions && candidate->call_count < best->call_count)
            adopt(search);
    }
    paths->shortens |= !paths->conventions && basis >= BASIS_ALIGNED;
    if (paths->conventions & SWV_DERIVE_RECORDS && basis >= BASIS_ALIGNED)
        paths->budget = 0;
    else if ((basis >= BASIS_ALIGNED || swvi_saves_record(candidate)) &&
             basis != BASIS_OLD_RECORD && paths->budget > SECOND_OPINION)
        paths->budget = SECOND_OPINION;
}

/* The path leaves the function, for the address `pc`, with sp at `cfa`. */
static void leave(struct search *search, struct swvi_value cfa, struct swvi_value pc,
                  bool is_return)
{
    struct swvi_paths *paths = search->paths;
    /* For a default case that cannot happen, gcc makes a label with no code, cold or at the end. */
    bool may_be_empty = paths->path.took_default && !paths->conventions;
    if ((may_be_empty && swvi_paths_leaps(paths)) ||
        !describe(search, cfa, pc, paths->path.state.regs))
        return;
    if (is_return && !paths->path.calls && !may_be_empty)
        offer(search, BASIS_CERTAIN);
    else if (swvi_paths_keep_alignment(paths, cfa))
        offer(search, BASIS_ALIGNED);
    else if (is_return)
        offer(search, BASIS_UNALIGNED);
}

static void on_return(struct search *search)
{
    const struct swvi_paths *paths = search->paths;
    struct swvi_value sp = paths->path.state.regs[ARCH_SP];
    if (!paths->instruction.from.number || paths->conventions & SWV_DERIVE_CALLEE_POPS)
        leave(search, plus(sp, WORD), load(paths, sp, 0), true);
}

/* A jump that is not known to be a return or a tail call may be a switch statement's. */
static void on_indirect_jump(struct search *search)
{
    const struct swvi_paths *paths = search->paths;
    const struct swvi_operand *target = &paths->instruction.from;
    const struct swvi_value *regs = paths->path.state.regs, sp = regs[ARCH_SP];
    struct swvi_value popped = load(paths, sp, -WORD);
    if (target->kind == OPERAND_REGISTER && popped.loaded &&
        swvi_same_value(regs[target->reg], popped))
        leave(search, sp, popped, false);
    else if (paths->conventions & SWV_DERIVE_TAIL_JUMPS
                 ? target->kind != OPERAND_INDEXED
                 : target->kind == OPERAND_GLOBAL || paths->path.has_popped)
        leave(search, plus(sp, WORD), load(paths, sp, 0), false);
}

/* A frame record says nothing of the other registers. */
static void offer_record(struct search *search, struct swvi_value record, enum swvi_basis basis)
{
    struct swvi_paths *paths = search->paths;
    struct swvi_value regs[GENERAL_REGS];
    for (unsigned reg = 0; reg < GENERAL_REGS; reg++)
        regs[reg] = reg == ARCH_FP ? load(paths, record, 0) : UNKNOWN_VALUE;
    bool by_convention = paths->conventions & SWV_DERIVE_RECORDS;
    paths->has_ended = by_convention;
    if (regs[ARCH_FP].symbol != NO_SYMBOL &&
        describe(search, plus(record, 2 * WORD), load(paths, record, WORD), regs))
        offer(search, by_convention ? BASIS_ALIGNED : basis);
}

static void on_fp_written(struct search *search)
{
    const struct swvi_paths *paths = search->paths;
    const struct swvi_value *regs = paths->path.state.regs, first_fp = {.symbol = ARCH_FP};
    struct swvi_value fp = regs[ARCH_FP], sp = regs[ARCH_SP];
    bool by_convention = paths->conventions & SWV_DERIVE_RECORDS;
    if (swvi_same_value(fp, (struct swvi_value){.symbol = ARCH_FP, .loaded = true}) &&
        (by_convention || swvi_same_value(sp, plus(first_fp, WORD))))
        offer_record(search, first_fp, BASIS_OLD_RECORD);
    else if (!fp.loaded && fp.symbol == sp.symbol &&
             (by_convention ? fp.offset == sp.offset
                            : fp.offset >= sp.offset && !paths->path.calls))
        offer_record(search, fp, BASIS_NEW_RECORD);
}

void swvi_search_return(struct swvi_paths *paths, struct swvi_derived *derived)
{
    struct search search = {.paths = paths, .best = derived};
    paths->budget = MAX_INSTRUCTIONS;
    if (!(paths->cursor->flags & SWV_FRAME_INTERRUPTED))
        swvi_paths_step_over_call(paths);
    for (enum swvi_event event; (event = swvi_paths_next(paths));) {
        if (event == EVENT_RETURN)
            on_return(&search);
        else if (event == EVENT_INDIRECT_JUMP)
            on_indirect_jump(&search);
        else if (event == EVENT_FP_WRITTEN)
            on_fp_written(&search);
    }
    bool counts_on_sp = derived->cfa.reg == ARCH_SP && derived->basis >= BASIS_UNALIGNED &&
                        !(paths->conventions & SWV_DERIVE_CALLEE_POPS);
    if (search.disagreed || (paths->sp_loops && counts_on_sp))
        *derived = (struct swvi_derived){0};
}
