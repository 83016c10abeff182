/*
 * A stretch may finish some inlined calls, pass through others, and begin yet more. These calls
 * form a tree, and each gets the lines of its own route and a weight: the count of its instructions
 * that can be doing what the trace is doing. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_SURVEY_H
#define SWV_HOSTS_LUA_JIT_SURVEY_H

#include "hosts/lua/jit/uses.h"

#define LJ_MAX_CALLS 80
#define LJ_NO_PARENT (-1)

/* How a call's route begins or ends. The first three are those of enum lj_meaning. */
enum lj_edge {
    LJ_EDGE_NEXT = LJ_PC_NEXT,
    LJ_EDGE_UNTAKEN = LJ_PC_UNTAKEN,
    LJ_EDGE_EITHER = LJ_PC_EITHER,
    LJ_EDGE_CALL = 4, /* in the call or metamethod at the position */
    LJ_EDGE_OPEN = 8  /* at the function's entry, or at any return */
};

struct lj_call {
    uintptr_t closure, code;
    uint32_t from, to;
    uint32_t site; /* the position of this call in its parent */
    int32_t first_line, last_line;
    uint16_t own_weight, weight;
    uint8_t from_edge, to_edge; /* 0 if the call only waits for another throughout */
    int8_t parent;
    bool may_hide_call; /* a function that we did not find may have been inlined into it */
};

/* The places where a call's route can begin and end. */
struct lj_bounds {
    struct lj_positions starts, ends;
    struct lj_positions branches; /* the route begins with the test of one of these */
};

struct lj_survey {
    const struct lj_reader *reader;
    uintptr_t global;
    const struct lj_trace *trace;
    const struct lj_frame *root; /* the frame that the trace runs in */
    unsigned work;               /* the kinds that can be going on */
    unsigned ffi_calls;          /* that no call has yet been taken for */
    bool may_go_round;           /* a route from a place to itself is a whole round of a loop */
    struct lj_uses uses;
    int count;
    struct lj_call calls[LJ_MAX_CALLS]; /* each comes after its parent */
    /* Of the call that is being weighed. */
    struct lj_listing listing;
    struct lj_bounds bounds;
    struct lj_positions route;
};

/* Returns NULL if the tree is full. */
struct lj_call *swvi_lj_add_call(struct lj_survey *survey, uintptr_t closure, uintptr_t code,
                                 int parent, uint32_t site);

/*
 * Weighs the calls that the snapshots show, and adds those that lie wholly on their routes. Returns
 * the weight of the whole tree, or -1 if some call has no route.
 */
int swvi_lj_weigh_calls(struct lj_survey *survey);

static inline uintptr_t lj_pc_at(uintptr_t code, uint32_t position)
{
    return code + (position + (uintptr_t)1) * LJ_INSTRUCTION;
}

#endif
