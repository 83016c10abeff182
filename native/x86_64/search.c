/*
 * Paths are followed depth first, and at a branch the next instruction comes first, since that is
 * where compilers put the usual way out of a function. Whichever path the code really takes, its
 * frame is the same, so any return will do.
 *
 * Calls are stepped over, and that is the one way to go wrong: after a call that never returns
 * stands other code, whose return is not this frame's. Two things guard against that. sp is a
 * multiple of 16 at every call, and so is the CFA, which fails for a path that runs into the start
 * of a function. And the search goes on for a while after its first return, and gives up if another
 * disagrees.
 */
#include "native/x86_64/search.h"

#include "native/apply.h"
#include "native/x86_64/machine.h"

#define MAX_INSTRUCTIONS 4096
#define SECOND_OPINION 160 /* instructions that are followed after the first return */
#define MAX_PENDING 96
#define MAX_VISITS 512
#define SHORT_LOOP 128 /* bytes */
#define WINDOW_BYTES 256
#define WORKSPACES 16
#define WORD 8

#define SCRATCH_REGS (0xffffU & ~(ARCH_CALLEE_SAVED_MASK | REG_BIT(ARCH_SP)))
#define SYSTEM_CALL_REGS (REG_BIT(0) | REG_BIT(2) | REG_BIT(11))

/* Other registers hold arguments, and code that takes sp from one of those is changing fibers. */
#define CFA_REGS (ARCH_CALLEE_SAVED_MASK | REG_BIT(ARCH_SP) | REG_BIT(10) | REG_BIT(11))

struct path {
    uintptr_t pc;
    struct swvi_state state;
    struct swvi_value aligned; /* sp at the last call, or unknown */
    uint16_t calls;            /* those stepped over, and the one that the frame is in */
    bool has_popped;           /* a callee-saved register, since the last call or branch */
};

struct search {
    atomic_flag is_busy;
    struct swvi_cursor *cursor;
    uint32_t conventions;
    unsigned budget, pending_count, visit_count;
    bool disagreed;
    bool sp_loops; /* a loop moves sp, so no path's count of it can be trusted */
    struct swvi_derived *best, candidate;
    struct swvi_footprint *footprint;

    uintptr_t window_start;
    size_t window_size;
    uint8_t window[WINDOW_BYTES];
    struct swvi_instruction instruction;
    struct swvi_decoder_memory decoder;

    struct path path, pending[MAX_PENDING];
    struct visit {
        uintptr_t pc;
        struct swvi_value sp;
        uint16_t calls;
    } visits[MAX_VISITS];
    struct swvi_machine machine;
};

/* A search is far too large for a handler's stack. Pages are touched only as threads collide. */
static struct search workspaces[WORKSPACES];

/* Grows the nearest stretch if it can. A gap of under a page lies in pages that are readable. */
static void note_read(struct swvi_footprint *footprint, uintptr_t start, uintptr_t end)
{
    struct swvi_stretch *nearest = NULL;
    uintptr_t least = footprint->count < MAX_STRETCHES ? 64 : PROBE_UNIT;
    for (unsigned i = 0; i < footprint->count; i++) {
        struct swvi_stretch *stretch = &footprint->stretches[i];
        uintptr_t low = stretch->start, high = low + stretch->length;
        uintptr_t gap = start > high ? start - high : end < low ? low - end : 0;
        if (gap < least && stretch->length + gap + (end - start) <= UINT16_MAX)
            nearest = stretch, least = gap;
    }
    if (nearest) {
        uintptr_t low = nearest->start, high = low + nearest->length;
        start = start < low ? start : low;
        end = end > high ? end : high;
    } else if (footprint->count < MAX_STRETCHES) {
        nearest = &footprint->stretches[footprint->count++];
    } else {
        footprint->is_partial = true;
        return;
    }
    *nearest = (struct swvi_stretch){start, end - start};
}

/* The window crosses into the next page only when an instruction may, since that may be missing. */
static void move_window(struct search *search, uintptr_t pc)
{
    size_t in_page = PROBE_UNIT - pc % PROBE_UNIT, size = WINDOW_BYTES;
    size_t safe = in_page < size ? in_page : size;
    if (in_page >= MAX_INSTRUCTION_BYTES ||
        !swvi_read_code(search->cursor, search->window, pc, size))
        size = swvi_read_code(search->cursor, search->window, pc, safe) ? safe : 0;
    search->window_start = pc;
    search->window_size = size;
}

static bool fetch(struct search *search, uintptr_t pc)
{
    size_t at = pc - search->window_start;
    if (at >= search->window_size || search->window_size - at < MAX_INSTRUCTION_BYTES) {
        move_window(search, pc);
        at = 0;
    }
    size_t size = search->window_size - at;
    if (!size)
        return false;
    bool valid = swvi_decode(&search->decoder, search->window + at, size, pc, &search->instruction);
    size = size < MAX_INSTRUCTION_BYTES ? size : MAX_INSTRUCTION_BYTES;
    note_read(search->footprint, pc, pc + (valid ? search->instruction.length : size));
    return valid;
}

static struct swvi_location location_of(struct swvi_value value, struct swvi_value cfa)
{
    if (value.loaded && value.symbol == cfa.symbol && cfa.symbol != NO_SYMBOL)
        return (struct swvi_location){.where = SWVI_AT_CFA, .offset = value.offset - cfa.offset};
    if (value.symbol >= GENERAL_REGS ||
        (value.loaded && value.symbol != ARCH_SP && value.symbol != ARCH_FP))
        return (struct swvi_location){.where = SWVI_UNDEFINED};
    return (struct swvi_location){.where = value.loaded ? SWVI_AT_REG : SWVI_IS_REG,
                                  .reg = value.symbol,
                                  .offset = value.offset};
}

/* Writes the rule of a frame that ends with the path's registers. False if it has none. */
static bool describe(const struct search *search, struct swvi_value cfa, struct swvi_value pc,
                     struct swvi_derived *derived)
{
    static const uint8_t callee_saved[] = {ARCH_CALLEE_SAVED};
    /* Where callees pop their arguments, the frame ends with the slot of its return address. */
    if (search->conventions & SWV_DERIVE_CALLEE_POPS)
        cfa = pc.loaded ? (struct swvi_value){pc.offset + WORD, pc.symbol, false}
                        : (struct swvi_value){.symbol = ARCH_SP};
    if (cfa.symbol == NO_SYMBOL || (cfa.symbol == ARCH_SP && cfa.offset < 0) ||
        (pc.loaded ? pc.symbol == ARCH_SP && pc.offset < 0 : pc.offset || pc.symbol == ARCH_SP))
        return false;
    bool is_saved = cfa.symbol >= GENERAL_REGS;
    derived->cfa =
        location_of(is_saved ? search->machine.symbols[cfa.symbol].origin : cfa, UNKNOWN_VALUE);
    derived->cfa_addend = is_saved ? cfa.offset : 0;
    derived->return_address = location_of(pc, cfa);
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++) {
        struct swvi_value value = search->path.state.regs[callee_saved[i]];
        bool same = swvi_same_value(value, (struct swvi_value){.symbol = callee_saved[i]});
        derived->saved[i] = same ? (struct swvi_location){0} : location_of(value, cfa);
    }
    return derived->cfa.where != SWVI_UNDEFINED && REG_BIT(derived->cfa.reg) & CFA_REGS &&
           derived->return_address.where != SWVI_UNDEFINED;
}

static bool same_location(struct swvi_location a, struct swvi_location b)
{
    return a.where == b.where && a.reg == b.reg && a.offset == b.offset;
}

static bool is_at_cfa(struct swvi_location location, int32_t offset)
{
    return location.where == SWVI_AT_CFA && location.offset == offset;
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
static unsigned rank(const struct swvi_derived *derived)
{
    bool is_subroutine =
        derived->basis >= BASIS_ALIGNED && !is_at_cfa(derived->return_address, -WORD);
    return derived->basis + (is_subroutine ? BASIS_CERTAIN : 0);
}

static void offer(struct search *search, enum swvi_basis basis)
{
    struct swvi_derived *best = search->best, *candidate = &search->candidate;
    candidate->basis = basis;
    if (rank(candidate) > rank(best)) {
        *best = *candidate;
        search->disagreed = false;
    } else if (rank(candidate) == rank(best) && basis >= BASIS_ALIGNED) {
        search->disagreed |= disagree(best, candidate);
    }
    if (search->conventions & SWV_DERIVE_RECORDS && best->basis >= BASIS_ALIGNED)
        search->budget = 0;
    else if (basis >= BASIS_UNALIGNED && search->budget > SECOND_OPINION)
        search->budget = SECOND_OPINION;
}

static bool keeps_alignment(const struct search *search, struct swvi_value sp)
{
    struct swvi_value aligned = search->path.aligned;
    return search->conventions & SWV_DERIVE_UNALIGNED || sp.symbol != aligned.symbol ||
           (sp.offset - aligned.offset) % 16 == 0;
}

/* The path leaves the function, for the address `pc`, with sp at `cfa`. */
static void leave_for(struct search *search, struct swvi_value pc, struct swvi_value cfa,
                      bool is_return)
{
    if (!describe(search, cfa, pc, &search->candidate))
        return;
    if (is_return && !search->path.calls)
        offer(search, BASIS_CERTAIN);
    else if (keeps_alignment(search, cfa))
        offer(search, BASIS_ALIGNED);
    else if (is_return && is_at_cfa(search->candidate.saved[ARCH_CALLEE_SAVED_FP], -2 * WORD))
        offer(search, BASIS_UNALIGNED);
}

static void leave(struct search *search, bool is_return)
{
    struct swvi_value sp = search->path.state.regs[ARCH_SP];
    struct swvi_value pc = swvi_machine_load(&search->machine, &search->path.state, sp, 0);
    sp.offset += WORD;
    leave_for(search, pc, sp, is_return);
}

/* Offers the rule of a frame record. The other registers' fate is not known. */
static void offer_record(struct search *search, struct swvi_value record, enum swvi_basis basis)
{
    const struct swvi_state *state = &search->path.state;
    struct swvi_derived *candidate = &search->candidate;
    struct swvi_value cfa = {record.offset + 2 * WORD, record.symbol, false};
    struct swvi_value fp = swvi_machine_load(&search->machine, state, record, 0);
    struct swvi_value pc = swvi_machine_load(&search->machine, state, record, WORD);
    if (!describe(search, cfa, pc, candidate))
        return;
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        candidate->saved[i] = (struct swvi_location){.where = SWVI_UNDEFINED};
    if (search->conventions & SWV_DERIVE_CALLEE_POPS)
        cfa = pc.loaded ? (struct swvi_value){pc.offset + WORD, pc.symbol, false} : UNKNOWN_VALUE;
    bool same = swvi_same_value(fp, (struct swvi_value){.symbol = ARCH_FP});
    candidate->saved[ARCH_CALLEE_SAVED_FP] =
        same ? (struct swvi_location){0} : location_of(fp, cfa);
    if (candidate->saved[ARCH_CALLEE_SAVED_FP].where != SWVI_UNDEFINED)
        offer(search, search->conventions & SWV_DERIVE_RECORDS ? BASIS_ALIGNED : basis);
}

/* After an instruction that wrote fp. Returns whether the path goes on. */
static bool notice_record(struct search *search)
{
    const struct swvi_value *regs = search->path.state.regs, first_fp = {.symbol = ARCH_FP};
    struct swvi_value fp = regs[ARCH_FP], sp = regs[ARCH_SP];
    bool by_convention = search->conventions & SWV_DERIVE_RECORDS;
    if (swvi_same_value(fp, (struct swvi_value){0, ARCH_FP, true}) &&
        swvi_same_value(sp, (struct swvi_value){WORD, ARCH_FP, false}))
        offer_record(search, first_fp, BASIS_OLD_RECORD);
    else if (!fp.loaded && fp.symbol == sp.symbol && fp.offset >= sp.offset &&
             (by_convention ? fp.offset == sp.offset : !search->path.calls))
        offer_record(search, fp, BASIS_NEW_RECORD);
    else
        return true;
    return !by_convention;
}

/* Notes that a path has come to its pc. False if one has been there before with the same sp. */
static bool visit(struct search *search, const struct path *path)
{
    struct swvi_value sp = path->state.regs[ARCH_SP];
    unsigned others = 0;
    for (const struct visit *old = search->visits; old < search->visits + search->visit_count;
         old++) {
        if (old->pc != path->pc)
            continue;
        if (swvi_same_value(old->sp, sp) || old->sp.symbol != sp.symbol || ++others == 2)
            return false;
        if (old->calls == path->calls) {
            search->sp_loops |= sp.symbol == ARCH_SP;
            return false;
        }
    }
    if (search->visit_count == MAX_VISITS)
        return false;
    search->visits[search->visit_count++] = (struct visit){path->pc, sp, path->calls};
    return true;
}

static bool go_to(struct search *search, uintptr_t target)
{
    search->path.pc = target;
    return visit(search, &search->path);
}

/* A short loop is entered at once, so that one which moves sp is always noticed. */
static bool branch(struct search *search, uintptr_t target)
{
    uintptr_t next = search->path.pc;
    bool loops = next - target < SHORT_LOOP;
    search->path.has_popped = false;
    if (search->pending_count < MAX_PENDING) {
        struct path *other = &search->pending[search->pending_count++];
        *other = search->path;
        other->pc = loops ? next : target;
    } else {
        loops = false;
    }
    return go_to(search, loops ? target : next);
}

static bool jump(struct search *search, const struct swvi_operand *target)
{
    if (target->kind == OPERAND_NUMBER)
        return go_to(search, (uintptr_t)target->number);
    struct swvi_value value =
        target->kind == OPERAND_REGISTER ? search->path.state.regs[target->reg] : UNKNOWN_VALUE;
    if (value.symbol != NO_SYMBOL && !value.loaded && search->machine.symbols[value.symbol].number)
        return go_to(search,
                     search->machine.symbols[value.symbol].number + (uintptr_t)value.offset);
    /* Any other jump may be a switch statement's, unless an epilogue stands before it. */
    if (search->conventions & SWV_DERIVE_TAIL_JUMPS
            ? target->kind != OPERAND_INDEXED
            : target->kind == OPERAND_GLOBAL || search->path.has_popped)
        leave(search, false);
    return false;
}

static void return_from_call(struct search *search)
{
    struct path *path = &search->path;
    path->aligned = path->state.regs[ARCH_SP];
    path->calls++;
    path->has_popped = false;
    swvi_machine_clobber(&search->machine, &path->state,
                         SCRATCH_REGS |
                             (search->conventions & SWV_DERIVE_CALLEE_POPS ? REG_BIT(ARCH_SP) : 0));
}

static bool call(struct search *search, const struct swvi_operand *target)
{
    /* A call to the next instruction only pushes the pc. */
    if (target->kind == OPERAND_NUMBER && (uintptr_t)target->number == search->path.pc)
        return swvi_machine_run(&search->machine, &search->path.state,
                                &(struct swvi_instruction){.operation = DO_PUSH});
    if (!keeps_alignment(search, search->path.state.regs[ARCH_SP]))
        return false;
    return_from_call(search);
    return true;
}

/* Follows one instruction. Returns whether the path goes on. */
static bool follow(struct search *search)
{
    struct path *path = &search->path;
    const struct swvi_instruction *instruction = &search->instruction;
    if (!fetch(search, path->pc))
        return false;
    path->pc += instruction->length;
    switch (instruction->operation) {
    case DO_STOP:
        return false;
    case DO_RETURN:
        if (!instruction->from.number || search->conventions & SWV_DERIVE_CALLEE_POPS)
            leave(search, true);
        return false;
    case DO_CALL:
        return call(search, &instruction->from);
    case DO_SYSTEM_CALL: /* it may not return either */
        path->calls++;
        swvi_machine_clobber(&search->machine, &path->state, SYSTEM_CALL_REGS);
        return true;
    case DO_JUMP:
        return jump(search, &instruction->from);
    case DO_BRANCH:
        swvi_machine_clobber(&search->machine, &path->state, instruction->clobbered);
        return branch(search, (uintptr_t)instruction->from.number);
    case DO_POP:
    case DO_LEAVE:
        path->has_popped |= instruction->clobbered & ARCH_CALLEE_SAVED_MASK;
        break;
    case DO_PUSH:
        path->has_popped = false;
        break;
    default:
        break;
    }
    return swvi_machine_run(&search->machine, &path->state, instruction) &&
           (!(instruction->clobbered & REG_BIT(ARCH_FP)) || notice_record(search));
}

static bool take_pending(struct search *search)
{
    while (search->pending_count) {
        search->path = search->pending[--search->pending_count];
        if (visit(search, &search->path))
            return true;
    }
    return false;
}

static void run(struct search *search)
{
    struct swvi_derived *best = search->best;
    search->budget = MAX_INSTRUCTIONS;
    search->pending_count = search->visit_count = 0;
    search->disagreed = search->sp_loops = false;
    search->window_size = 0;
    search->path = (struct path){.pc = search->cursor->regs.pc, .aligned = UNKNOWN_VALUE};
    swvi_machine_begin(&search->machine, &search->path.state);
    if (!(search->cursor->flags & SWV_FRAME_INTERRUPTED))
        return_from_call(search);
    for (bool goes_on = true; goes_on && search->budget;) {
        search->budget--;
        goes_on = follow(search) || take_pending(search);
    }
    bool counts_on_sp = best->cfa.reg == ARCH_SP && best->basis >= BASIS_UNALIGNED &&
                        !(search->conventions & SWV_DERIVE_CALLEE_POPS);
    if (search->disagreed || (search->sp_loops && counts_on_sp))
        *best = (struct swvi_derived){0};
}

bool swvi_search_return(struct swvi_cursor *cursor, uint32_t conventions,
                        struct swvi_derived *derived, struct swvi_footprint *footprint)
{
    for (struct search *search = workspaces; search < workspaces + WORKSPACES; search++) {
        if (atomic_flag_test_and_set_explicit(&search->is_busy, memory_order_acquire))
            continue;
        *derived = (struct swvi_derived){0};
        footprint->count = footprint->is_partial = 0;
        search->cursor = cursor;
        search->conventions = conventions;
        search->best = derived;
        search->footprint = footprint;
        run(search);
        atomic_flag_clear_explicit(&search->is_busy, memory_order_release);
        return true;
    }
    return false;
}
