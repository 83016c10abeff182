#include "hosts/lua/jit/route.h"

#include <string.h>

#include "base/util.h"
#include "hosts/lua/jit/traces.h"

#define NOWHERE UINT32_MAX
#define JUMP_BIAS 0x8000

void swvi_lj_open_listing(struct lj_listing *listing, const struct lj_reader *reader,
                          uintptr_t global, const struct lj_function *function, uint32_t middle)
{
    uint32_t length = function->proto.code_length;
    uint32_t end = middle < LJ_WINDOW / 2 ? LJ_WINDOW : middle + LJ_WINDOW / 2;
    listing->reader = reader;
    listing->global = global;
    listing->code = function->code;
    listing->length = length;
    listing->end = end < length ? end : length;
    listing->first = listing->end < LJ_WINDOW ? 0 : listing->end - LJ_WINDOW;
    listing->held = NOWHERE;
}

static void load_block(struct lj_listing *listing, uint32_t first)
{
    uint32_t count = listing->end - first;
    if (count > ARRAY_LENGTH(listing->block))
        count = ARRAY_LENGTH(listing->block);
    listing->held = first;
    if (!lj_read(listing->reader, listing->block, listing->code + first * LJ_INSTRUCTION,
                 count * LJ_INSTRUCTION))
        memset(listing->block, BC_RETM, sizeof listing->block); /* no route leads through these */
    if (first == 0)
        listing->block[0].opcode = BC_LOOP; /* like the header, it does nothing */
    for (struct lj_bytecode *at = listing->block; at < listing->block + count; at++) {
        if (at->opcode != BC_JFORL && at->opcode != BC_JITERL && at->opcode != BC_JLOOP)
            continue;
        uint32_t old = swvi_lj_replaced_instruction(listing->reader, listing->global, at->operand);
        struct lj_bytecode original;
        memcpy(&original, &old, sizeof original);
        at->operand = old ? original.operand : JUMP_BIAS;
        if (old && original.opcode < BC_FORI)
            *at = original;
    }
}

struct lj_bytecode swvi_lj_instruction(struct lj_listing *listing, uint32_t position)
{
    if (position >= listing->end)
        return (struct lj_bytecode){.opcode = BC_RETM};
    uint32_t index = position % ARRAY_LENGTH(listing->block);
    if (position - index != listing->held)
        load_block(listing, position - index);
    return listing->block[index];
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

static struct exits exits_of(struct lj_listing *listing, uint32_t position)
{
    struct lj_bytecode instruction = swvi_lj_instruction(listing, position);
    unsigned opcode = instruction.opcode;
    uint32_t next = position + 1, target = jump_target(position, instruction);
    if (opcode <= BC_ISF)
        return (struct exits){next, next + 1};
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
    unsigned there = target > next ? swvi_lj_instruction(listing, target).opcode : 0;
    bool begins_loop = (there == BC_ITERC || there == BC_ITERN) &&
                       jump_target(target + 1, swvi_lj_instruction(listing, target + 1)) == next;
    return (struct exits){begins_loop ? next : NOWHERE, target};
}

void swvi_lj_add_sequels(struct lj_listing *listing, uint32_t position, struct lj_positions *set)
{
    lj_add(listing, set, position + 1);
    if (swvi_lj_instruction(listing, position).opcode <= BC_ISF)
        lj_add(listing, set, position + 2);
}

bool swvi_lj_add_branches(struct lj_listing *listing, uint32_t target,
                          struct lj_positions *branches, struct lj_positions *others)
{
    bool found = false;
    for (uint32_t at = listing->first; at < listing->end; at++) {
        struct lj_bytecode instruction = swvi_lj_instruction(listing, at);
        uint32_t jumper = instruction.opcode <= BC_ISNEP ? at + 1 : at;
        if (jumper == at && (instruction.opcode < BC_FORI || instruction.opcode > BC_JFORL))
            continue;
        uint32_t taken = jump_target(jumper, swvi_lj_instruction(listing, jumper));
        if (target != taken && target != jumper + 1)
            continue;
        found = true;
        lj_add(listing, branches, at);
        if (others)
            lj_add(listing, others, target == taken ? jumper + 1 : taken);
    }
    return found;
}

void swvi_lj_add_returns(struct lj_listing *listing, struct lj_positions *set)
{
    for (uint32_t at = listing->first; at < listing->end; at++)
        if (leaves_function(swvi_lj_instruction(listing, at)))
            lj_add(listing, set, at);
}

/* Adds all that can be reached from the set without going back. */
static void spread(struct lj_listing *listing, struct lj_positions *set)
{
    for (uint32_t at = listing->first; at < listing->end; at++) {
        if (!lj_has(listing, set, at))
            continue;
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
static bool add_ways(struct lj_listing *listing, const struct lj_positions *reached,
                     const struct lj_positions *ends, struct lj_positions *route)
{
    struct lj_positions leading = {0};
    bool found = false;
    for (uint32_t at = listing->end; at-- > listing->first;) {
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
static uint32_t next_loop(struct lj_listing *listing, const struct lj_positions *reached,
                          uint32_t limit, struct lj_positions *jumps)
{
    uint32_t top = NOWHERE;
    for (uint32_t at = listing->first; at < listing->end; at++) {
        uint32_t target = lj_has(listing, reached, at) ? exits_of(listing, at).jump : NOWHERE;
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
static bool add_way_round(struct lj_listing *listing, struct lj_positions *reached,
                          const struct lj_positions *ends, struct lj_positions *route)
{
    struct lj_positions jumps;
    uint32_t top = NOWHERE;
    for (int tries = 0; tries < 16; tries++) {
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

/* Whether a numeric loop's limit can be a constant to the compiler, and no loop in it is compiled.
 */
static bool may_be_unrolled(struct lj_listing *listing, uint32_t top, uint32_t end)
{
    unsigned limit = top > 2 ? swvi_lj_instruction(listing, top - 2).opcode : BC_LEN;
    if (limit < BC_MOV || limit > BC_UGET || limit == BC_LEN)
        return false;
    for (uint32_t at = top; at < end; at++) {
        unsigned opcode = swvi_lj_instruction(listing, at).opcode;
        if (opcode == BC_JFORL || opcode == BC_JITERL || opcode == BC_JLOOP)
            return false;
    }
    return true;
}

/*
 * The compiler unrolls a short loop, and if the count is constant no snapshot marks a round's end.
 * A route that touches such a loop may therefore go round it.
 */
static void add_unrolled_loops(struct lj_listing *listing, const struct lj_positions *starts,
                               struct lj_positions *route)
{
    for (uint32_t top = listing->first; top < listing->end; top++) {
        struct lj_bytecode instruction = swvi_lj_instruction(listing, top);
        uint32_t end = jump_target(top, instruction), at = top + 1;
        if (instruction.opcode != BC_FORI)
            continue;
        while (at < end && !lj_has(listing, starts, at) && !lj_has(listing, route, at))
            at++;
        if (at >= end || !may_be_unrolled(listing, top, end))
            continue;
        while (++top < end)
            lj_add(listing, route, top);
        top--;
    }
}

bool swvi_lj_find_route(struct lj_listing *listing, const struct lj_positions *starts,
                        struct lj_positions *ends, bool must_loop, struct lj_positions *route)
{
    struct lj_positions reached = *starts;
    *route = (struct lj_positions){0};
    spread(listing, &reached);
    bool found = (!must_loop && add_ways(listing, &reached, ends, route)) ||
                 add_way_round(listing, &reached, ends, route);
    add_unrolled_loops(listing, starts, route);
    for (size_t i = 0; i < ARRAY_LENGTH(ends->bits); i++)
        ends->bits[i] &= reached.bits[i];
    return found;
}
