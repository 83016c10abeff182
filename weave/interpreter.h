/* The walk callback of a declared interpreter. It uses only the calls that any host has. */
#ifndef SWV_WEAVE_INTERPRETER_H
#define SWV_WEAVE_INTERPRETER_H

#include <stackweave/interpreter.h>

/* The interpreter function's role, beside the public SWV_ROLE_*. */
#define SWVI_ROLE_LOOP (1U << 31)

struct swv_interpreter {
    swv_interpreter_desc desc; /* checked; its name and natives are no longer valid */
    swv_vm *vm;
};

/* user is a checked swv_interpreter_desc. */
swv_walk_fn swvi_interpreter_walk;

static inline bool swvi_place_given(swv_place place)
{
    return place.reg || place.cfa_offset;
}

static inline bool swvi_has_fibers(const swv_interpreter_desc *desc)
{
    return desc->frame_count.count || desc->top.count;
}

#endif
