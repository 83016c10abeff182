/* The VM frames that one call of a declared interpreter is running. Signal-safe. */
#ifndef SWV_WEAVE_INTERPRETER_FRAMES_H
#define SWV_WEAVE_INTERPRETER_FRAMES_H

#include "weave/interpreter.h"

/* The words that the call keeps, as swv_interpreter_desc names them; 0 where there is none. */
struct swvi_call {
    uintptr_t first, last, floor, ceiling;
};

/* What lasts from one call to the next, outward. */
struct swvi_reporter {
    swv_walk *walk;
    const swv_interpreter_desc *desc;
    swv_description description; /* of the next frame */
};

/*
 * Emits the call's frames at the description's index. A first of 0 means as far as the links go.
 * Returns 0, -ENOBUFS, or another error if frames are missing.
 */
int swvi_report_call(struct swvi_reporter *reporter, const struct swvi_call *call);

#endif
