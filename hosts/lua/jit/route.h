/*
 * Finds the bytecode that can have run between two places in a function. A "position" is the index
 * of an instruction, and 0 is the function's header. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_ROUTE_H
#define SWV_HOSTS_LUA_JIT_ROUTE_H

#include "hosts/lua/jit/objects.h"

/* The numbers up to BC_JMP have been the same in every LuaJIT 2.1. Those after it compute. */
enum lj_opcode {
    BC_ISGT = 3, /* the last comparison of order */
    BC_ISEQS = 6,
    BC_ISNES,
    BC_ISNEP = 11, /* the last comparison */
    BC_ISF = 15,   /* the last test; a BC_JMP follows each comparison and test */
    BC_MOV = 18,
    BC_NOT,
    BC_UNM,
    BC_LEN,
    BC_MODVN = 26,
    BC_MODNV = 31,
    BC_MODVV = 36,
    BC_POW,
    BC_CAT,
    BC_KSTR,
    BC_KSHORT = 41,
    BC_KNIL = 44,
    BC_UGET,
    BC_USETV,
    BC_USETP = 49,
    BC_UCLO,
    BC_FNEW, /* never compiled, so no route leads through it */
    BC_TNEW,
    BC_TDUP,
    BC_GGET,
    BC_GSET,
    BC_TGETV,
    BC_TGETS,
    BC_TGETR = 59,
    BC_TSETV,
    BC_TSETS,
    BC_TSETR = 64,
    BC_CALLM,
    BC_CALL,
    BC_CALLMT,
    BC_CALLT,
    BC_ITERC,
    BC_ITERN,
    BC_VARG,
    BC_ISNEXT,
    BC_RETM,
    BC_RET1 = 76,
    BC_FORI,
    BC_JFORI,
    BC_FORL,
    BC_JFORL = 81,
    BC_ITERL,
    BC_JITERL = 84,
    BC_LOOP,
    BC_JLOOP = 87,
    BC_JMP
};

struct lj_bytecode {
    uint8_t opcode, slot;
    uint16_t operand;
};

static inline bool lj_is_tail_call(struct lj_bytecode instruction)
{
    return instruction.opcode == BC_CALLMT || instruction.opcode == BC_CALLT;
}

/* Routes are sought within this many instructions. */
#define LJ_WINDOW 1024U

/* A set of positions in the window. */
struct lj_positions {
    uint64_t bits[LJ_WINDOW / 64];
};

/*
 * A copy of a window on a function's bytecode. A trace that begins at an instruction puts its own
 * number there. The copy has the old operand, and the old opcode unless that is a loop's.
 */
struct lj_listing {
    uint32_t first, end, length; /* length is of the whole function */
    struct lj_bytecode code[LJ_WINDOW];
};

/* Reads the window around a position. */
bool swvi_lj_read_listing(const struct lj_reader *reader, uintptr_t global,
                          const struct lj_function *function, uint32_t middle,
                          struct lj_listing *listing);

/* No route leads through what lies outside the window. */
static inline struct lj_bytecode lj_instruction(const struct lj_listing *listing, uint32_t position)
{
    return position >= listing->first && position < listing->end
               ? listing->code[position - listing->first]
               : (struct lj_bytecode){.opcode = BC_RETM};
}

static inline void lj_add(const struct lj_listing *listing, struct lj_positions *set,
                          uint32_t position)
{
    uint32_t bit = position - listing->first;
    if (position >= listing->first && position < listing->end)
        set->bits[bit / 64] |= (uint64_t)1 << bit % 64;
}

static inline bool lj_has(const struct lj_listing *listing, const struct lj_positions *set,
                          uint32_t position)
{
    uint32_t bit = position - listing->first;
    return bit < LJ_WINDOW && set->bits[bit / 64] >> bit % 64 & 1;
}

/* The set's first position from `position` on, or the window's end. */
static inline uint32_t lj_next(const struct lj_listing *listing, const struct lj_positions *set,
                               uint32_t position)
{
    for (uint32_t bit = position - listing->first; bit < listing->end - listing->first;
         bit = (bit | 63) + 1) {
        uint64_t rest = set->bits[bit / 64] >> bit % 64;
        if (rest)
            return listing->first + bit + (uint32_t)__builtin_ctzll(rest);
    }
    return listing->end;
}

#define LJ_FOR_EACH(at, listing, set)                                                  \
    for (uint32_t at = lj_next(listing, set, (listing)->first); (at) < (listing)->end; \
         (at) = lj_next(listing, set, (at) + 1))

/* Adds the places where a frame goes on when the call or metamethod at `position` returns. */
void swvi_lj_add_sequels(const struct lj_listing *listing, uint32_t position,
                         struct lj_positions *set);

/*
 * Adds to `branches` each comparison and numeric loop that leads to `target` one way, and to
 * `others` (if not NULL) where it leads the other way. Returns whether there are any.
 */
bool swvi_lj_add_branches(const struct lj_listing *listing, uint32_t target,
                          struct lj_positions *branches, struct lj_positions *others);

/* Adds every return and tail call. */
void swvi_lj_add_returns(const struct lj_listing *listing, struct lj_positions *set);

/*
 * Sets `route` to the instructions that run on the way from any start up to any end. An end is
 * among them only if the way to another leads through it. The way goes round a loop only if there
 * is no other, or if `must_loop`. Leaves in `ends` those that are reached, and returns whether any
 * is.
 */
bool swvi_lj_find_route(const struct lj_listing *listing, const struct lj_positions *starts,
                        struct lj_positions *ends, bool must_loop, struct lj_positions *route);

#endif
