/* The walk callback of a declared interpreter. It uses only the calls that any host has. */
#ifndef SWV_WEAVE_INTERPRETER_H
#define SWV_WEAVE_INTERPRETER_H

#include <stackweave/interpreter.h>

#define SWVI_INTERPRETER_ROLE 1

/* user is a checked swv_interpreter_desc. */
swv_walk_fn swvi_interpreter_walk;

static inline bool swvi_place_given(swv_place place)
{
    return place.reg || place.cfa_offset;
}

#endif
