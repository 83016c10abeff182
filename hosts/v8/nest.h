/* A "nest" is the functions that one physical frame is running. All but the first are inlined. */
#ifndef SWV_HOSTS_V8_NEST_H
#define SWV_HOSTS_V8_NEST_H

#include "hosts/v8/positions.h"

/* Of more, the innermost are left out. V8's own limits keep far below it. */
#define V8_DEEPEST_NEST 24

struct v8_nest {
    uint32_t count;
    bool is_approximate;               /* the innermost position is only a nearby one */
    bool is_trimmed;                   /* further inlined calls may be running */
    uintptr_t shared[V8_DEEPEST_NEST]; /* the outermost first */
    int32_t positions[V8_DEEPEST_NEST];
};

static inline void v8_nest_clear(struct v8_nest *nest)
{
    nest->count = 0;
    nest->is_approximate = nest->is_trimmed = false;
}

static inline void v8_nest_add(struct v8_nest *nest, uintptr_t shared, int32_t position)
{
    if (nest->count == V8_DEEPEST_NEST) {
        nest->is_trimmed = true;
        return;
    }
    nest->shared[nest->count] = shared;
    nest->positions[nest->count++] = position;
}

#endif
