/*
 * The signals of a sampler in another process. They come only to a thread that runs, and so never
 * end a wait. But a stop makes a waiting thread run.
 */
#ifndef SWV_CLI_ATTACH_TICKS_H
#define SWV_CLI_ATTACH_TICKS_H

#include <signal.h>

#include "runtime/signals/signals.h"

#define TICK_SIGNALS (SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SPARE_SIGNAL))

/* Whether the signal comes from a perf event, or from a timer on CPU time. */
bool swvi_is_tick(pid_t tid, const siginfo_t *info);

#endif
