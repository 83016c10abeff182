#include "symbols/large_stack.h"

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>
#include <ucontext.h>

/* The guard must be wider than the largest frame. */
#define GUARD_SIZE (256 * 1024)
#define STACK_SIZE (2048 * 1024)

struct large_stack {
    char guard[GUARD_SIZE], memory[STACK_SIZE];
    ucontext_t caller, callee;
};

/* makecontext can pass only ints, so the call is handed over in this variable. */
static __thread struct call {
    void (*function)(void *);
    void *argument;
} pending;

static void run_pending(void)
{
    pending.function(pending.argument);
}

static struct large_stack *make_stack(void)
{
    struct large_stack *stack = mmap(NULL, sizeof *stack, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return NULL;
    mprotect(stack->guard, sizeof stack->guard, PROT_NONE);
    return stack;
}

int swvi_large_stack_call(struct large_stack **stack, void (*function)(void *), void *argument)
{
    if (!*stack && !(*stack = make_stack()))
        return -ENOMEM;
    pending = (struct call){function, argument};
    getcontext(&(*stack)->callee);
    (*stack)->callee.uc_stack = (stack_t){.ss_sp = (*stack)->memory, .ss_size = STACK_SIZE};
    (*stack)->callee.uc_link = &(*stack)->caller;
    makecontext(&(*stack)->callee, run_pending, 0);
    swapcontext(&(*stack)->caller, &(*stack)->callee);
    return 0;
}

void swvi_large_stack_free(struct large_stack *stack)
{
    if (stack)
        munmap(stack, sizeof *stack);
}
