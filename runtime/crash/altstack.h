/*
 * An alternate stack for every thread: without one, a thread that overflows dies unreported. Ours
 * is in use whenever the host has none of its own. Signal-safe.
 */
#ifndef SWV_RUNTIME_CRASH_ALTSTACK_H
#define SWV_RUNTIME_CRASH_ALTSTACK_H

#include "runtime/crash/service.h"

/* It lies above the stack, in the same mapping. */
struct swvi_altstack {
    stack_t stack;
    struct swvi_altstack *outgrown; /* kept, since a return from a handler may put it back */
    struct swvi_thread_start {
        void (*function)(void);
        void *argument;
        uint64_t opened; /* the creator's: see masks.c */
    } start;             /* here, so that a new thread has nothing to free */
};

/* NULL if there is no memory. */
struct swvi_altstack *swvi_altstack_create(void);
void swvi_altstack_destroy(struct swvi_altstack *stack);

/* Makes it the calling thread's, until swvi_altstack_release. */
void swvi_altstack_adopt(struct swvi_altstack *stack);
void swvi_altstack_release(void);

/* The calling thread's, made if need be; or NULL. */
const stack_t *swvi_altstack_provide(void);

/* Puts the calling thread's to use, unless another's is. */
void swvi_altstack_enable(void);

/* The host has a handler with SA_ONSTACK, which may land on our stacks. */
void swvi_altstack_expect_host(void);

int swvi_altstack_set(swvi_sigaltstack_fn *next, const stack_t *stack, stack_t *old);

#endif
