/*
 * A stack of our own for libdw, which has frames of 150 KB and does not probe them. A host may ask
 * for names on a thread or fiber that is smaller than one of those.
 */
#ifndef SWV_SYMBOLS_ROOMY_H
#define SWV_SYMBOLS_ROOMY_H

struct roomy_stack;

/* Calls function(argument) on *stack, which is made if NULL. Returns 0 or -ENOMEM. */
int swvi_roomy_call(struct roomy_stack **stack, void (*function)(void *), void *argument);

/* stack may be NULL. */
void swvi_roomy_free(struct roomy_stack *stack);

#endif
