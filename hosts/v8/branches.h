/*
 * The long jumps in optimised code. They are found by their bytes, without decoding: four bytes of
 * anything else seldom lead to a place within the same code. Signal-safe.
 */
#ifndef SWV_HOSTS_V8_BRANCHES_H
#define SWV_HOSTS_V8_BRANCHES_H

#include "hosts/v8/deopt.h"

struct v8_branch {
    uint32_t from, to; /* offsets in the code; both 0 if there is no such jump */
};

/* What the jumps say about one offset. */
struct v8_branches {
    struct v8_branch check_before, check_after; /* the nearest jumps to exits */
    /*
     * The jump to the nearest place before the offset that only jumps lead to. Rare cases are
     * compiled out of line, at the end of the code, and belong where the jump to them is.
     */
    struct v8_branch way_in;
};

bool swvi_v8_find_branches(const struct v8_heap *heap, const struct v8_code *code,
                           const struct v8_deopt *deopt, uint32_t offset,
                           struct v8_branches *branches);

/* Whether Maglev's code has a return after an offset. What is out of line follows the last. */
bool swvi_v8_is_in_line(const struct v8_heap *heap, const struct v8_code *code, uint32_t offset);

#endif
