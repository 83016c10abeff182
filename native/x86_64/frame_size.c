/*
 * Measures a frame that keeps a frame pointer: how far its record lies above sp. Its unwind data
 * does not say, since that counts from fp.
 */
#include "native/call_site.h"
#include "native/x86_64/paths.h"

#define WORD 8
#define PROBE_LIMIT_REG 11 /* where compilers keep the end of a loop that probes the stack */
#define LONGEST_PROBE_LOOP 32
#define LONGEST_FUNCTION (128 * 1024)
#define MAX_INSTRUCTIONS 4096

/* What alloca or a realignment may have taken, for the record still to be looked for. */
#define VARIABLE_BYTES 512

/* What a pass over all of a function's instructions has found. Sizes count from the record. */
struct sweep {
    int64_t least;       /* that the prologue takes */
    int64_t most;        /* that all pushes and subtractions take together */
    int64_t probe_limit; /* or 0 */
    uintptr_t last_drop; /* the latest instruction that lowered sp */
    bool has_record, is_past_prologue;
    bool varies; /* sp moves by an amount that only the running code knows */
};

static bool is_register(struct swvi_operand operand, unsigned reg)
{
    return operand.kind == OPERAND_REGISTER && operand.reg == reg;
}

static bool is_based_on(struct swvi_operand operand, unsigned reg)
{
    return (operand.kind == OPERAND_REGISTER || operand.kind == OPERAND_MEMORY) &&
           operand.reg == reg;
}

static void drop(struct sweep *sweep, uintptr_t pc, int64_t bytes)
{
    if (bytes <= 0)
        return;
    sweep->last_drop = pc;
    sweep->most += bytes;
    if (!sweep->is_past_prologue)
        sweep->least = sweep->most;
}

/* A large frame may be made a page at a time, by a loop that runs until sp meets a register. */
static void see_branch(struct sweep *sweep, uintptr_t pc, uintptr_t target)
{
    if (target > sweep->last_drop || pc - target > LONGEST_PROBE_LOOP)
        sweep->is_past_prologue = true;
    else if (sweep->probe_limit && !sweep->is_past_prologue)
        drop(sweep, pc, sweep->probe_limit - sweep->most);
    else
        sweep->varies = true;
}

static void see_arithmetic(struct sweep *sweep, uintptr_t pc, const struct swvi_instruction *next)
{
    bool adds = next->operation == DO_ADD;
    bool copies = next->operation == DO_ADDRESS ||
                  (next->operation == DO_MOVE && next->from.kind == OPERAND_REGISTER);
    bool from_sp = copies && is_based_on(next->from, ARCH_SP);
    if (is_register(next->to, PROBE_LIMIT_REG) && (from_sp || adds))
        sweep->probe_limit = (adds ? sweep->probe_limit : sweep->most) - next->from.number;
    else if (is_register(next->to, ARCH_SP) && (from_sp || adds))
        drop(sweep, pc, -next->from.number);
    else if (next->clobbered & REG_BIT(ARCH_SP) && !(copies && is_based_on(next->from, ARCH_FP)))
        sweep->varies = true;
}

static void see(struct sweep *sweep, uintptr_t pc, const struct swvi_instruction *next)
{
    if (!sweep->has_record) {
        sweep->has_record = next->operation == DO_MOVE && is_register(next->to, ARCH_FP) &&
                            is_register(next->from, ARCH_SP);
        return;
    }
    switch (next->operation) {
    case DO_PUSH:
        drop(sweep, pc, WORD);
        break;
    case DO_BRANCH:
        see_branch(sweep, pc, (uintptr_t)next->from.number);
        break;
    case DO_CALL:
    case DO_JUMP:
    case DO_RETURN:
    case DO_POP:
    case DO_LEAVE:
    case DO_STOP:
        sweep->is_past_prologue = true;
        break;
    default:
        see_arithmetic(sweep, pc, next);
    }
}

static bool sweep_function(struct swvi_paths *paths, struct sweep *sweep)
{
    struct swvi_cursor *cursor = paths->cursor;
    const struct swvi_module *module = swvi_cursor_module(cursor, paths->start);
    struct swvi_section section;
    struct swvi_fde fde;
    uintptr_t text_start, text_end, pc = paths->start;
    if (!module || swvi_module_fde(module, pc, &section, &fde) < 0 || fde.start != pc ||
        fde.length > LONGEST_FUNCTION || !swvi_module_text(module, pc, &text_start, &text_end) ||
        fde.length > text_end - pc)
        return false;
    struct swvi_instruction next;
    for (uintptr_t end = pc + fde.length; pc < end; pc += next.length) {
        if (!swvi_decode(&paths->decoder, (const uint8_t *)pc, end - pc, pc, &next))
            return false;
        see(sweep, pc, &next);
    }
    return sweep->has_record;
}

/* The distance on a path from the entry to the frame's pc, or -1. */
static int64_t follow_to_pc(struct swvi_paths *paths)
{
    paths->budget = MAX_INSTRUCTIONS;
    paths->goal = paths->cursor->regs.pc;
    enum swvi_event event;
    while ((event = swvi_paths_next(paths)) && event != EVENT_GOAL)
        continue;
    struct swvi_value sp = paths->path.state.regs[ARCH_SP];
    bool is_known = event && !paths->sp_loops && sp.symbol == ARCH_SP && !sp.loaded;
    return is_known ? -(int64_t)sp.offset - WORD : -1;
}

void swvi_search_frame_size(struct swvi_paths *paths, struct swvi_derived *derived)
{
    struct sweep sweep = {0};
    int64_t exact = follow_to_pc(paths);
    if (!sweep_function(paths, &sweep) || sweep.most > (int64_t)MAX_GUESSED_FRAME)
        return;
    if (sweep.varies)
        sweep.most += VARIABLE_BYTES;
    else if (exact >= 0)
        sweep.least = sweep.most = exact;
    derived->basis = BASIS_ENTRY;
    derived->cfa.offset = (int32_t)sweep.least;
    derived->cfa_addend = (int32_t)(sweep.most - sweep.least);
}
