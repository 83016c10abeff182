/*
 * A large stack to run libdw on. libdw has frames of 150 KB and does not probe them, so it can step
 * over a guard page. A host may ask for names on a thread or fiber whose whole stack is smaller
 * than one such frame.
 */
#ifndef SWV_SYMBOLS_LARGE_STACK_H
#define SWV_SYMBOLS_LARGE_STACK_H

struct large_stack;

/* Calls function(argument) on *stack, which is made if NULL. Returns 0 or -ENOMEM. */
int swvi_large_stack_call(struct large_stack **stack, void (*function)(void *), void *argument);

/* stack may be NULL. */
void swvi_large_stack_free(struct large_stack *stack);

#endif
