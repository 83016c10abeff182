/*
 * The walk goes by unwind data. Generated code has none, so there the stack is searched for the
 * next word from which the walk can go on. A dead frame that is found in this way can only make a
 * safe point seem unsafe.
 */
#include "cli/attach/safe_point.h"

#include <errno.h>

#include "cfi/expression.h"
#include "cli/attach/calls.h"
#include "cli/attach/machine.h"

#define MOST_STEPS 100000
#define BLOCK_BYTES 4096

/* No dead frame is followed by this many that make sense. */
#define CONVINCING_STEPS 3

/* With which libc starts a thread or the program. */
#define MOST_STARTING_FRAMES 2

struct search {
    struct swvi_space *space;
    const struct swvi_landmarks *landmarks;
    enum swvi_call_kind call; /* that the thread is in */
    size_t steps;
    uintptr_t block_start; /* of the last piece of the stack that was read, or 0 */
    uint8_t block[BLOCK_BYTES];
};

struct walk {
    struct search *search;
    uintptr_t regs[ARCH_REG_COUNT]; /* the pc is at ARCH_RA */
    uint32_t known;
    size_t depth;
    size_t libc_frames;   /* just inside this frame */
    uintptr_t libc_entry; /* the outermost function among those */
    bool began_in_leaf;   /* one that calls nothing and keeps nothing, as memcpy does */
    enum swvi_hazard hazard;
};

enum outcome {
    GOES_ON,
    AT_ROOT,
    AT_GAP, /* the frame is sound, but nothing says where its caller is */
    BROKEN
};

static bool read_stack(void *user, void *to, uintptr_t from, size_t length)
{
    struct search *search = ((struct walk *)user)->search;
    uintptr_t start = from & -(uintptr_t)BLOCK_BYTES;
    if (!start || from - start + length > BLOCK_BYTES)
        return swvi_space_read(search->space, from, to, length);
    if (search->block_start != start)
        search->block_start =
            swvi_space_read(search->space, start, search->block, BLOCK_BYTES) ? start : 0;
    memcpy(to, search->block + (from - start), length);
    return search->block_start != 0;
}

static bool read_register(void *user, unsigned reg, uintptr_t *value)
{
    const struct walk *walk = user;
    if (reg >= ARCH_REG_COUNT || !(walk->known >> reg & 1))
        return false;
    *value = walk->regs[reg];
    return true;
}

/* `cfa` is NULL while the CFA itself is sought. */
static bool locate(struct walk *walk, const struct swvi_rule *rule, struct swvi_location place,
                   const uintptr_t *cfa, uintptr_t *value)
{
    bool is_found = false;
    if (place.where == SWVI_AT_EXPR || place.where == SWVI_IS_EXPR) {
        struct swvi_expression_frame frame = {read_register, read_stack, walk};
        is_found =
            swvi_evaluate(rule->expressions + place.offset, place.length, &frame, cfa, value);
    } else if (place.where == SWVI_AT_REG || place.where == SWVI_IS_REG) {
        is_found = read_register(walk, place.reg, value);
        *value += (uintptr_t)place.offset;
    } else if (cfa && (place.where == SWVI_AT_CFA || place.where == SWVI_IS_CFA)) {
        is_found = true;
        *value = *cfa + (uintptr_t)place.offset;
    }
    bool is_in_memory =
        place.where == SWVI_AT_CFA || place.where == SWVI_AT_REG || place.where == SWVI_AT_EXPR;
    return is_found && (!is_in_memory || read_stack(walk, value, *value, sizeof *value));
}

static void note(struct walk *walk, enum swvi_hazard hazard)
{
    if (hazard > walk->hazard)
        walk->hazard = hazard;
}

/* As the walk comes to a frame outside libc. libc may hold a lock across any call that it makes. */
static void judge_libc_frames(struct walk *walk, bool is_root)
{
    const struct search *search = walk->search;
    bool is_safe;
    if (walk->libc_frames < walk->depth)
        is_safe = is_root && walk->libc_frames <= MOST_STARTING_FRAMES;
    else if (search->call == CALL_LOCK)
        is_safe = swvi_function_set_holds(&search->landmarks->locking, walk->libc_entry);
    else
        is_safe = search->call == CALL_PLAIN || (walk->depth == 1 && walk->began_in_leaf);
    if (walk->libc_frames && !is_safe)
        note(walk, HAZARD_LIBC);
    walk->libc_frames = 0;
}

static bool has_no_rules(const struct swvi_section *section, const struct swvi_fde *fde)
{
    for (size_t at = fde->program; at < fde->program_end; at++)
        if (section->data[at])
            return false;
    return true;
}

/* `function` is NULL if there is no unwind data. */
static void judge_frame(struct walk *walk, const struct swvi_far_module *module,
                        const struct swvi_fde *function, bool is_root)
{
    int role = module ? module->role : ROLE_OTHER;
    if (role == ROLE_LOADER)
        note(walk, HAZARD_LOADER);
    if (role == ROLE_ALLOCATOR ||
        (function &&
         swvi_function_set_holds(&walk->search->landmarks->allocating, function->start)))
        note(walk, HAZARD_ALLOCATOR);
    if (role == ROLE_LIBC && !function)
        note(walk, HAZARD_LIBC);
    if (role == ROLE_LIBC && function) {
        walk->libc_frames++;
        walk->libc_entry = function->start;
        walk->began_in_leaf |= !walk->depth && has_no_rules(&module->unwind, function);
        walk->depth++;
    }
    if (role != ROLE_LIBC || is_root)
        judge_libc_frames(walk, is_root);
    walk->depth += role != ROLE_LIBC || !function;
}

/* makecontext has a fiber return to the first instruction of a function in libc. */
static bool is_fibers_root(struct swvi_space *space, uintptr_t address)
{
    struct swvi_far_module *module = swvi_space_module(space, address);
    struct swvi_fde function;
    return module && module->role == ROLE_LIBC &&
           swvi_space_function(space, module, address, &function) && function.start == address;
}

static bool is_code(const struct swvi_space *space, uintptr_t address)
{
    const struct swvi_region *region = swvi_space_region(space, address);
    return region && region->is_code;
}

static enum outcome apply(struct walk *walk, const struct swvi_rule *rule)
{
    struct swvi_space *space = walk->search->space;
    struct walk caller = *walk;
    uintptr_t cfa = 0;
    if (!locate(walk, rule, rule->cfa, NULL, &cfa))
        return BROKEN;
    cfa += (uintptr_t)rule->cfa_addend;
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++) {
        if (rule->regs[reg].where == SWVI_SAME && reg != ARCH_RA)
            continue;
        bool is_known = locate(walk, rule, rule->regs[reg], &cfa, &caller.regs[reg]);
        caller.known = (caller.known & ~(1U << reg)) | (uint32_t)is_known << reg;
    }
    caller.regs[ARCH_SP] = cfa;
    uintptr_t address = caller.regs[ARCH_RA];
    if (!(caller.known >> ARCH_RA & 1) || cfa <= walk->regs[ARCH_SP] || !is_code(space, address))
        return BROKEN;
    if (swvi_is_signal_return(space, address)) {
        note(walk, HAZARD_HANDLER);
        return AT_ROOT;
    }
    if (is_fibers_root(space, address))
        return AT_ROOT;
    *walk = caller;
    return GOES_ON;
}

static enum outcome step(struct walk *walk)
{
    struct swvi_space *space = walk->search->space;
    uintptr_t pc = walk->regs[ARCH_RA] - (walk->depth > 0);
    struct swvi_far_module *module = swvi_space_module(space, pc);
    struct swvi_fde function;
    struct swvi_rule rule;
    if (!module || !swvi_space_function(space, module, pc, &function) ||
        swvi_eh_rule(&module->unwind, &function, pc, &rule)) {
        judge_frame(walk, module, NULL, false);
        return AT_GAP;
    }
    bool is_root = rule.regs[ARCH_RA].where == SWVI_UNDEFINED;
    judge_frame(walk, module, &function, is_root);
    if (function.signal)
        note(walk, HAZARD_HANDLER);
    return is_root || function.signal ? AT_ROOT : apply(walk, &rule);
}

static enum outcome follow(struct walk *walk)
{
    enum outcome outcome = GOES_ON;
    while (outcome == GOES_ON && walk->search->steps++ < MOST_STEPS)
        outcome = step(walk);
    return outcome;
}

/* Whether the walk can go on from the word at this slot. It is changed only then. */
static bool resume_at(struct walk *walk, uintptr_t slot, uintptr_t word, enum outcome *outcome)
{
    struct swvi_space *space = walk->search->space;
    if (!swvi_space_module(space, word))
        return false;
    if (swvi_is_signal_return(space, word) && swvi_is_signal_frame(space, slot)) {
        note(walk, HAZARD_HANDLER);
        return true;
    }
    if (!swvi_follows_call(space, word))
        return false;
    struct walk trial = *walk;
    trial.regs[ARCH_RA] = word;
    trial.regs[ARCH_SP] = slot + sizeof word;
    /* Code that saves the frame pointer does so first. */
    bool has_fp = read_stack(walk, &trial.regs[ARCH_FP], slot - sizeof word, sizeof word);
    trial.known = 1U << ARCH_RA | 1U << ARCH_SP | (uint32_t)has_fp << ARCH_FP;
    *outcome = follow(&trial);
    if (*outcome == BROKEN && trial.depth - walk->depth <= CONVINCING_STEPS)
        return false;
    *walk = trial;
    return true;
}

/* A stack with no more frames in its mapping has no more hazards either. */
static enum outcome cross_gap(struct walk *walk)
{
    const struct swvi_region *stack = swvi_space_region(walk->search->space, walk->regs[ARCH_SP]);
    if (walk->libc_frames)
        note(walk, HAZARD_LIBC);
    enum outcome outcome = AT_GAP;
    uintptr_t word;
    for (uintptr_t slot = walk->regs[ARCH_SP]; stack && slot < stack->end; slot += sizeof word) {
        if (walk->search->steps++ >= MOST_STEPS || !read_stack(walk, &word, slot, sizeof word))
            return BROKEN;
        if (resume_at(walk, slot, word, &outcome))
            return outcome == BROKEN ? AT_GAP : outcome;
    }
    return stack ? AT_ROOT : BROKEN;
}

enum swvi_hazard swvi_find_hazard(struct swvi_space *space, const struct swvi_landmarks *landmarks,
                                  const struct swvi_tracee *tracee)
{
    struct search search = {space, landmarks, .call = swvi_tracee_call_kind(tracee)};
    struct walk walk = {&search, .known = (1U << ARCH_REG_COUNT) - 1};
    ucontext_t context;
    swvi_tracee_context(tracee, &context);
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        walk.regs[reg] = *swvi_context_reg(&context, reg);
    if (!is_code(space, walk.regs[ARCH_RA]))
        return HAZARD_UNKNOWN_STACK;
    enum outcome outcome = follow(&walk);
    while (outcome != AT_ROOT && !walk.hazard) {
        outcome = cross_gap(&walk);
        if (outcome == BROKEN || outcome == GOES_ON)
            return HAZARD_UNKNOWN_STACK;
    }
    return walk.hazard;
}

const char *swvi_hazard_text(enum swvi_hazard hazard)
{
    static const char *const texts[HAZARD_KINDS] = {
        [HAZARD_NONE] = "starting or ending",
        [HAZARD_LIBC] = "inside the C library, or in a function that it had called",
        [HAZARD_ALLOCATOR] = "inside the allocator",
        [HAZARD_LOADER] = "inside the dynamic loader",
        [HAZARD_HANDLER] = "in a signal handler",
        [HAZARD_UNKNOWN_STACK] = "on a stack that could not be walked",
        [HAZARD_NO_ROOM] = "on a fiber, or near the end of their stack",
        [HAZARD_FRAGILE_CALL] = "in a system call that a stop would cut short",
        [HAZARD_NO_STOP] = "in a wait that nothing can interrupt",
        [HAZARD_NO_RIGHTS] = "not ours to debug"};
    return texts[hazard];
}
