/* A "nest" is the functions that one physical frame is running. All but the first are inlined. */
#ifndef SWV_HOSTS_V8_NEST_H
#define SWV_HOSTS_V8_NEST_H

#include "base/util.h"
#include "hosts/v8/positions.h"

/* Of more, the innermost are left out. V8's own limits keep far below it. */
#define V8_DEEPEST_NEST 24

struct v8_nest {
    uint32_t count;
    uint32_t approximate;              /* a bit for each position that is only a nearby one */
    bool is_trimmed;                   /* further inlined calls may be running */
    uintptr_t shared[V8_DEEPEST_NEST]; /* the outermost first */
    int32_t positions[V8_DEEPEST_NEST];
};

static inline void v8_nest_clear(struct v8_nest *nest)
{
    nest->count = nest->approximate = 0;
    nest->is_trimmed = false;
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

/* A flag of our own in a remembered frame: the nest was trimmed inward of it. */
#define V8_FRAME_TRIMMED (1U << 31)

/* The outermost function of machine code names its physical frame. All others are inserted. */
static inline int v8_report(swv_walk *walk, int index, bool is_machine_code, swv_vm_frame *frame)
{
    if (UNLIKELY(frame->flags & V8_FRAME_TRIMMED))
        swv_walk_mark(walk, SWV_STACK_VM_TRIMMED);
    frame->flags &= ~V8_FRAME_TRIMMED;
    return is_machine_code && !(frame->flags & SWV_FRAME_INLINED)
               ? swv_walk_set_name(walk, index, frame)
               : swv_walk_emit(walk, index, frame);
}

#endif
