/* Whether a process's seccomp filters would kill it for the system calls that we bring. */
#ifndef SWV_CLI_ATTACH_FILTERS_H
#define SWV_CLI_ATTACH_FILTERS_H

#include "cli/attach/target.h"

/* Samples are taken on every thread, but only the filters of the one that is stopped are read. */
bool swvi_filters_are_even(struct swvi_target *target);

/* Call it from the tracer of this thread, while that is stopped. */
bool swvi_filters_allow(struct swvi_target *target, pid_t tid);

#endif
