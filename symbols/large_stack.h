/*
 * A large stack to run other libraries on. libdw has frames of 150 KB and does not probe them, so
 * it can step over a guard page, and the demangler's frames grow with its input. A host may ask for
 * names on a thread or fiber whose whole stack is smaller than one such frame.
 */
#ifndef SWV_SYMBOLS_LARGE_STACK_H
#define SWV_SYMBOLS_LARGE_STACK_H

#include <stddef.h>

struct large_stack;

/*
 * Makes *stack, or replaces it, unless it has `extra` bytes beyond the usual 2 MiB. Only the pages
 * that a call touches cost memory. Returns 0 or -ENOMEM.
 */
int swvi_large_stack_reserve(struct large_stack **stack, size_t extra);

/* Calls function(argument) on *stack, which is made if NULL. Returns 0 or -ENOMEM. */
int swvi_large_stack_call(struct large_stack **stack, void (*function)(void *), void *argument);

/* From within that call, abandons it, so that swvi_large_stack_call returns. */
void swvi_large_stack_leave(struct large_stack *stack);

/* stack may be NULL. */
void swvi_large_stack_free(struct large_stack *stack);

#endif
