/* Whether a process's seccomp filters would kill it for the system calls that we bring. */
#ifndef SWV_CLI_ATTACH_FILTERS_H
#define SWV_CLI_ATTACH_FILTERS_H

#include "cli/attach/target.h"

/* What can be told without a stop. Only one thread's filters are read, so all must have as many. */
bool swvi_filters_may_allow(struct swvi_target *target);

/* Call it from the tracer of this thread, while that is stopped. */
bool swvi_filters_allow(struct swvi_target *target, pid_t tid);

#endif
