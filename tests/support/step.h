/* Runs code one instruction at a time. */
#ifndef SWV_TESTS_SUPPORT_STEP_H
#define SWV_TESTS_SUPPORT_STEP_H

#include <stdbool.h>
#include <stddef.h>

#include "base/arch.h"

typedef void step_fn(ucontext_t *context, void *user);

/*
 * Calls body(user), and from a SIGTRAP handler each_step(context, user) before every instruction,
 * including the few of single_step itself on either side of the call. On x86-64 the instruction
 * after a system call runs without a trap. Returns the number of steps. One thread at a time.
 */
size_t single_step(void (*body)(void *user), step_fn *each_step, void *user);

/* In each_step: the return address if the last instruction was a call, or else 0. */
uintptr_t step_called_from(const ucontext_t *context);

/* In each_step: whether the call with this CFA and return address is over. */
bool step_has_left(const ucontext_t *context, uintptr_t cfa, uintptr_t return_address);

#endif
