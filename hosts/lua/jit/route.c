#include "hosts/lua/jit/route.h"

#include <string.h>

#include "base/util.h"
#include "hosts/lua/jit/traces.h"

#define NOWHERE UINT32_MAX
#define MAX_LOOPS_TRIED 16
#define MAX_UNROLLED 16 /* the default of the compiler's "loopunroll", and one round more */
#define JUMP_BIAS 0x8000

static bool is_compiled_loop(unsigned opcode)
{
    return opcode == BC_JFORL || opcode == BC_JITERL || opcode == BC_JLOOP;
}

static void unpatch(const struct lj_reader *reader, uintptr_t global, struct lj_bytecode *at)
{
    struct lj_trace trace;
    struct lj_bytecode original = {BC_LOOP, 0, JUMP_BIAS};
    if (lj_numbered_trace(reader, global, at->operand, &trace))
        memcpy(&original, &trace.start_instruction, sizeof original);
    at->operand = original.operand;
    if (original.opcode < BC_FORI)
        *at = original;
}

bool swvi_lj_read_listing(const struct lj_reader *reader, uintptr_t global,
                          const struct lj_function *function, uint32_t middle,
                          struct lj_listing *listing)
{
    uint32_t end = middle < LJ_WINDOW / 2 ? LJ_WINDOW : middle + LJ_WINDOW / 2;
    listing->length = function->proto.code_length;
    listing->end = end < listing->length ? end : listing->length;
    listing->first = listing->end < LJ_WINDOW ? 0 : listing->end - LJ_WINDOW;
    uint32_t count = listing->end - listing->first;
    if (!lj_read(reader, listing->code, function->code + listing->first * LJ_INSTRUCTION,
                 count * LJ_INSTRUCTION))
        return false;
    if (listing->first == 0)
        listing->code[0].opcode = BC_LOOP; /* like the header, it does nothing */
    for (struct lj_bytecode *at = listing->code; at < listing->code + count; at++)
        if (is_compiled_loop(at->opcode))
            unpatch(reader, global, at);
    return true;
}

static uint32_t jump_target(uint32_t position, struct lj_bytecode instruction)
{
    return position + 1 + instruction.operand - JUMP_BIAS;
}

static bool leaves_function(struct lj_bytecode instruction)
{
    return lj_is_tail_call(instruction) ||
           (instruction.opcode >= BC_RETM && instruction.opcode <= BC_RET1);
}

/* Where an instruction can lead. `jump` may lie behind it, and either may be NOWHERE. */
struct exits {
    uint32_t next, jump;
};

static struct exits exits_of(const struct lj_listing *listing, uint32_t position)
{
    struct lj_bytecode instruction = lj_instruction(listing, position);
    unsigned opcode = instruction.opcode;
    uint32_t next = position + 1, target = jump_target(position, instruction);
    if (opcode <= BC_ISF)
        return (struct exits){next, next + 1};
    if (opcode == BC_FNEW)
        return (struct exits){NOWHERE, NOWHERE};
    /* A function that tail-calls itself makes a loop. */
    if (leaves_function(instruction))
        return (struct exits){NOWHERE, lj_is_tail_call(instruction) ? 0 : NOWHERE};
    if (opcode >= BC_FORI && opcode < BC_LOOP)
        return (struct exits){next, target};
    if (opcode != BC_JMP && opcode != BC_UCLO && opcode != BC_ISNEXT)
        return (struct exits){next, NOWHERE};
    /*
     * A generic loop begins with a jump to its iterator, which comes after the body. The body is
     * taken to follow that jump, so that it lies on the way through the loop.
     */
    unsigned there = target > next ? lj_instruction(listing, target).opcode : 0;
    bool begins_loop = (there == BC_ITERC || there == BC_ITERN) &&
                       jump_target(target + 1, lj_instruction(listing, target + 1)) == next;
    return (struct exits){begins_loop ? next : NOWHERE, target};
}

void swvi_lj_add_sequels(const struct lj_listing *listing, uint32_t position,
                         struct lj_positions *set)
{
    lj_add(listing, set, position + 1);
    if (lj_instruction(listing, position).opcode <= BC_ISF)
        lj_add(listing, set, position + 2);
}

bool swvi_lj_add_branches(const struct lj_listing *listing, uint32_t target,
                          struct lj_positions *branches, struct lj_positions *others)
{
    bool found = false;
    for (uint32_t at = listing->first; at < listing->end; at++) {
        struct lj_bytecode instruction = lj_instruction(listing, at);
        uint32_t jumper = instruction.opcode <= BC_ISNEP ? at + 1 : at;
        if (jumper == at && (instruction.opcode < BC_FORI || instruction.opcode > BC_JFORL))
            continue;
        uint32_t taken = jump_target(jumper, lj_instruction(listing, jumper));
        if (target != taken && target != jumper + 1)
            continue;
        found = true;
        lj_add(listing, branches, at);
        if (others)
            lj_add(listing, others, target == taken ? jumper + 1 : taken);
    }
    return found;
}

void swvi_lj_add_returns(const struct lj_listing *listing, struct lj_positions *set)
{
    for (uint32_t at = listing->first; at < listing->end; at++)
        if (leaves_function(lj_instruction(listing, at)))
            lj_add(listing, set, at);
}

/* Adds all that can be reached from the set without going back. */
static void spread(const struct lj_listing *listing, struct lj_positions *set)
{
    LJ_FOR_EACH(at, listing, set) {
        struct exits exits = exits_of(listing, at);
        lj_add(listing, set, exits.next);
        if (exits.jump > at)
            lj_add(listing, set, exits.jump);
    }
}

/*
 * Adds to `route` those of `reached` that lead on to an end without going back. Returns whether
 * any end is reached.
 */
static bool add_ways(const struct lj_listing *listing, const struct lj_positions *reached,
                     const struct lj_positions *ends, struct lj_positions *route)
{
    struct lj_positions leading = {0};
    bool found = false;
    for (uint32_t at = listing->end, first = lj_next(listing, reached, listing->first);
         at-- > first;) {
        if (!lj_has(listing, reached, at))
            continue;
        struct exits exits = found ? exits_of(listing, at) : (struct exits){NOWHERE, NOWHERE};
        bool leads_on = lj_has(listing, &leading, exits.next) ||
                        (exits.jump > at && lj_has(listing, &leading, exits.jump));
        if (leads_on)
            lj_add(listing, route, at);
        if (leads_on || lj_has(listing, ends, at)) {
            lj_add(listing, &leading, at);
            found = true;
        }
    }
    return found;
}

/* The innermost loop's top, below `limit`, to which one of `reached` jumps back; or NOWHERE. */
static uint32_t next_loop(const struct lj_listing *listing, const struct lj_positions *reached,
                          uint32_t limit, struct lj_positions *jumps)
{
    uint32_t top = NOWHERE;
    LJ_FOR_EACH(at, listing, reached) {
        uint32_t target = exits_of(listing, at).jump;
        if (target > at || target >= limit || (top != NOWHERE && target < top))
            continue;
        if (target != top)
            *jumps = (struct lj_positions){0};
        top = target;
        lj_add(listing, jumps, at);
    }
    return top;
}

/* Finds a way that goes back once. It replaces `reached` with what is reached after that. */
static bool add_way_round(const struct lj_listing *listing, struct lj_positions *reached,
                          const struct lj_positions *ends, struct lj_positions *route)
{
    struct lj_positions jumps;
    uint32_t top = NOWHERE;
    for (int tries = 0; tries < MAX_LOOPS_TRIED; tries++) {
        if ((top = next_loop(listing, reached, top, &jumps)) == NOWHERE)
            break;
        struct lj_positions again = {0};
        lj_add(listing, &again, top);
        spread(listing, &again);
        if (add_ways(listing, &again, ends, route)) {
            add_ways(listing, reached, &jumps, route);
            *reached = again;
            return true;
        }
    }
    return false;
}

static bool has_few_rounds(const struct lj_listing *listing, uint32_t top)
{
    struct lj_bytecode start = lj_instruction(listing, top - 3);
    struct lj_bytecode limit = lj_instruction(listing, top - 2);
    int distance = (int16_t)limit.operand - (int16_t)start.operand;
    return start.opcode == BC_KSHORT && limit.opcode == BC_KSHORT && distance < MAX_UNROLLED &&
           distance > -MAX_UNROLLED;
}

/*
 * The limit must be something that the compiler can know, and a compiled loop inside would end the
 * trace. A loop with a trace of its own can still be unrolled in older ones.
 */
static bool may_be_unrolled(const struct lj_listing *listing, uint32_t top, uint32_t end)
{
    unsigned limit = lj_instruction(listing, top - 2).opcode;
    if (limit < BC_MOV || limit > BC_UGET || limit == BC_LEN)
        return false;
    if (has_few_rounds(listing, top))
        return true;
    for (uint32_t at = top; at < end; at++)
        if (is_compiled_loop(lj_instruction(listing, at).opcode))
            return false;
    return true;
}

/*
 * The compiler unrolls a short loop, and if the count is constant no snapshot marks a round's end.
 * A route that touches such a loop may therefore go round it.
 */
static void add_unrolled_loops(const struct lj_listing *listing, const struct lj_positions *starts,
                               const struct lj_positions *ends, struct lj_positions *route)
{
    for (uint32_t top = listing->first; top < listing->end; top++) {
        struct lj_bytecode instruction = lj_instruction(listing, top);
        uint32_t end = jump_target(top, instruction), body = top + 1;
        if ((instruction.opcode != BC_FORI && instruction.opcode != BC_JFORI) || end > listing->end)
            continue;
        bool is_touched = lj_next(listing, starts, body) < end ||
                          lj_next(listing, ends, body) < end || lj_next(listing, route, body) < end;
        if (is_touched && may_be_unrolled(listing, top, end))
            for (uint32_t at = body; at < end; at++)
                lj_add(listing, route, at);
    }
}

bool swvi_lj_find_route(const struct lj_listing *listing, const struct lj_positions *starts,
                        struct lj_positions *ends, bool must_loop, struct lj_positions *route)
{
    struct lj_positions reached = *starts;
    *route = (struct lj_positions){0};
    spread(listing, &reached);
    bool found = (!must_loop && add_ways(listing, &reached, ends, route)) ||
                 add_way_round(listing, &reached, ends, route);
    for (size_t i = 0; i < ARRAY_LENGTH(ends->bits); i++)
        ends->bits[i] &= reached.bits[i];
    add_unrolled_loops(listing, starts, ends, route);
    return found;
}
