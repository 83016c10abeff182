/*
 * A tick can come just as a thread enters a blocking call. Its signal then waits until a signal of
 * the host's wakes the thread, and is delivered first. The first handler's SA_RESTART decides what
 * becomes of the call, so ours would restart one that the host means to end with EINTR, and a host
 * that waits for an alarm or for Ctrl-C would hang.
 */
#ifndef SWV_RUNTIME_SIGNALS_RESTART_H
#define SWV_RUNTIME_SIGNALS_RESTART_H

#include <signal.h>

/*
 * For the handler of a tick, with the host's signals blocked. If the context is about to repeat a
 * blocking call, and the next handler to run has no SA_RESTART, makes the call fail with EINTR.
 * Signal-safe.
 */
void swvi_restart_as_host_would(ucontext_t *context);

#endif
