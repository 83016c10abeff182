/* Runs a call by single steps, and keeps the true stack from the calls and returns that it sees. */
#ifndef SWV_WEAVE_VERIFY_X86_64_SHADOW_H
#define SWV_WEAVE_VERIFY_X86_64_SHADOW_H

#include "base/arch.h"

/* The innermost frame as its caller left it. */
struct swvi_true_frame {
    size_t depth; /* its callers, as many as this, stand before it in an array */
    uintptr_t cfa, return_address;
    uintptr_t callee_saved[ARCH_CALLEE_SAVED_COUNT]; /* in the order of ARCH_CALLEE_SAVED */
};

/* Called in a handler before each instruction. Returns false to let the rest run freely. */
typedef bool swvi_step_fn(const ucontext_t *context, const struct swvi_true_frame *frame,
                          void *data);

/* Returns 0, -EBUSY, -ENOMEM or -EOVERFLOW. */
int swvi_shadow_run(void (*call)(void *), void *user, swvi_step_fn *step, void *data);

#endif
