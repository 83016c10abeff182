/*
 * What the tests' small VMs share: a program, and a check of the woven stack at every instruction.
 *
 * A function's code is a letter for each step: a digit calls that function, `b` and a digit calls
 * it through a built-in function, `r` and a digit runs it in a new fiber, `y` yields, `c` resumes
 * the fiber that has yielded, `l` calls a built-in leaf, `g` collects, and `h` calls the hook.
 */
#ifndef SWV_TESTS_WEAVE_SMALL_VM_H
#define SWV_TESTS_WEAVE_SMALL_VM_H

#include <stackweave/stackweave.h>

#include "tests/support/test.h"

struct function {
    const char *name, *code;
};

/* A native function that stacks show by a name. Those that are folded are left out. */
struct landmark {
    const void *function;
    const char *name;
    int activity; /* of a stack in which it is innermost */
};

/* The stack from the root, as "main each inner". `landmarks` ends with a NULL function. */
const char *woven(const swv_stack *stack, const struct landmark *landmarks);

/*
 * Steps through run(NULL). Its unmarked stacks must be just `expected`, in that order, up to a
 * NULL. A marked one may only lack frames of the last or the next. Returns how many were marked.
 */
int check_every_step(void (*run)(void *), const struct landmark *landmarks,
                     const char *const *expected);

/* Calls `function` on a stack of its own, until it calls fiber_suspend or returns. */
void fiber_start(void (*function)(void));
void fiber_suspend(void);
void fiber_continue(void);
extern ucontext_t fiber_context, main_context;

/* In a buffer that the next call uses again. options may be NULL. */
const swv_stack *capture_of(const ucontext_t *context, const swv_capture_options *options);

#endif
