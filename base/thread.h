/* What is known of the calling thread's own stack. Signal-safe. */
#ifndef SWV_BASE_THREAD_H
#define SWV_BASE_THREAD_H

#include "base/util.h"

/*
 * A signal handler may read this in the middle of an update, so it must be true after every single
 * store. `top` is set while `low` is still above it, which claims nothing; after that, `low` only
 * moves down.
 */
struct swvi_own_stack {
    volatile uintptr_t low, top; /* from any sp between them up to top, memory is readable */
    volatile uintptr_t floor;    /* an sp at or under this is known to be on some other stack */
};

extern SIGNAL_SAFE_TLS struct swvi_own_stack swvi_own_stack;

/* Tries to prove that sp is on the thread's own stack, and remembers the answer. */
bool swvi_own_stack_learn(uintptr_t sp);

/* Whether sp is where the process began, give or take alignment: no frame can lie above it. */
bool swvi_at_first_frame(uintptr_t sp);

static inline bool swvi_own_stack_holds(uintptr_t sp)
{
    return sp >= swvi_own_stack.low && sp < swvi_own_stack.top;
}

#endif
