/* Reading a seccomp filter before the host installs it, to learn what it would kill us for. */
#ifndef SWV_RUNTIME_AGENT_FILTER_H
#define SWV_RUNTIME_AGENT_FILTER_H

#include <linux/filter.h>
#include <stdbool.h>

/* The agent's work, by the system calls that it needs. Each kind needs those before it too. */
enum swvi_work {
    WORK_NONE,
    WORK_SAMPLING,  /* the threads that are known, and what the hooks do for them */
    WORK_THREADS,   /* taking on new threads */
    WORK_PROCESSES, /* starting in a forked child, or in a new program */
};

/*
 * The most that the filter lets the agent do. A call that it fails with an error does no harm; one
 * for which it kills, raises SIGSYS or asks a supervisor does.
 */
enum swvi_work swvi_filter_allows(const struct sock_fprog *filter);

/* Whether the wall clock's threads may go on under the filter, and start again under it. */
bool swvi_filter_allows_watcher(const struct sock_fprog *filter);

/* Whether the command may attach to a process that has the filter. */
bool swvi_filter_allows_guest(const struct sock_fprog *filter);

#endif
