#include "symbols/large_stack.h"

#include <errno.h>
#include <sys/mman.h>
#include <ucontext.h>

/* The guard must be wider than the largest frame. */
#define GUARD_SIZE ((size_t)256 * 1024)
#define STEP ((size_t)2048 * 1024)

/* It lies at the top of its mapping, above the guard and the stack. */
struct large_stack {
    size_t size;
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

static char *bottom_of(struct large_stack *stack)
{
    return (char *)stack - stack->size;
}

int swvi_large_stack_reserve(struct large_stack **stack, size_t extra)
{
    size_t size = STEP + (extra + STEP - 1) / STEP * STEP;
    if (*stack && (*stack)->size >= size)
        return 0;
    char *memory = mmap(NULL, GUARD_SIZE + size + sizeof **stack, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return -ENOMEM;
    mprotect(memory, GUARD_SIZE, PROT_NONE);
    swvi_large_stack_free(*stack);
    *stack = (struct large_stack *)(memory + GUARD_SIZE + size);
    (*stack)->size = size;
    return 0;
}

int swvi_large_stack_call(struct large_stack **stack, void (*function)(void *), void *argument)
{
    if (swvi_large_stack_reserve(stack, 0) != 0)
        return -ENOMEM;
    pending = (struct call){function, argument};
    getcontext(&(*stack)->callee);
    (*stack)->callee.uc_stack = (stack_t){.ss_sp = bottom_of(*stack), .ss_size = (*stack)->size};
    (*stack)->callee.uc_link = &(*stack)->caller;
    makecontext(&(*stack)->callee, run_pending, 0);
    swapcontext(&(*stack)->caller, &(*stack)->callee);
    return 0;
}

void swvi_large_stack_leave(struct large_stack *stack)
{
    setcontext(&stack->caller);
}

void swvi_large_stack_free(struct large_stack *stack)
{
    if (stack)
        munmap(bottom_of(stack) - GUARD_SIZE, GUARD_SIZE + stack->size + sizeof *stack);
}
