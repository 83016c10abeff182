/* Which function is running between two checks or calls, where code has no positions. Signal-safe.
 */
#ifndef SWV_HOSTS_V8_GAP_H
#define SWV_HOSTS_V8_GAP_H

#include "hosts/v8/makers.h"

/* The code between two neighbours. Their nests hold offsets in bytecode. */
struct v8_gap {
    struct v8_nest *before, *after;
    uint32_t depth;                     /* both are in the same call down to this one */
    bool is_after_call, is_before_call; /* the neighbour is a call, and not a check */
    bool has_allocated;                 /* before the instruction in question */
    bool will_loop;                     /* after it */
};

/* Leaves the answer in the nest before the gap. The width is in bytes of code. */
void swvi_v8_settle_gap(const struct v8_heap *heap, const struct v8_deopt *deopt,
                        const struct v8_gap *gap, uint32_t width, enum v8_purpose purpose);

#endif
