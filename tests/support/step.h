/* Runs code one instruction at a time, by x86-64's trap flag. */
#ifndef SWV_TESTS_SUPPORT_STEP_H
#define SWV_TESTS_SUPPORT_STEP_H

#include <stddef.h>
#include <ucontext.h>

typedef void step_fn(ucontext_t *context, void *user);

/*
 * Calls body(user), and from a SIGTRAP handler each_step(context, user) before every instruction,
 * the few on either side of the call included. The instruction after a system call runs without a
 * trap. Returns the number of steps. One thread at a time.
 */
size_t single_step(void (*body)(void *user), step_fn *each_step, void *user);

#endif
