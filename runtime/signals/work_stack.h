/* Calling a function from our handler in such a way that its loads may fault. Signal-safe. */
#ifndef SWV_RUNTIME_SIGNALS_WORK_STACK_H
#define SWV_RUNTIME_SIGNALS_WORK_STACK_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

/*
 * Calls function(argument) on another stack, which is the thread's alternate stack meanwhile. The
 * kernel then puts a fault's frame under the function's, and not at the top of the alternate stack
 * that we have left, where the first signal's frame lies. Block ASYNC_SIGNALS first.
 */
void swvi_call_on_work_stack(void *stack, size_t size, void (*function)(void *), void *argument);

/* Calls function(argument) with SIGSEGV and SIGBUS open, if our handler would recover from them. */
void swvi_call_with_faults_open(void (*function)(void *), void *argument);

/* For our handler: true if the signal was sent during that call, and will be pending after it. */
bool swvi_put_off_sent_fault(int number, const siginfo_t *info);

#endif
