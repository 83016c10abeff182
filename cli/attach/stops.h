/* Stopping the threads of a process one at a time, with all that is slow done beforehand. */
#ifndef SWV_CLI_ATTACH_STOPS_H
#define SWV_CLI_ATTACH_STOPS_H

#include "cli/attach/target.h"
#include "cli/attach/tracee.h"

struct swvi_stops {
    struct swvi_target *target;
    struct swvi_space space;
    struct swvi_landmarks landmarks;
};

/* Returns 0, -ENOENT (it has no glibc, or not yet) or the kernel's error. Close it either way. */
int swvi_stops_open(struct swvi_stops *stops, struct swvi_target *target);
void swvi_stops_close(struct swvi_stops *stops);

/* False once the process has ended, or has run another program. */
bool swvi_stops_refresh(struct swvi_stops *stops);

/*
 * Calls the function while the thread is stopped, unless a stop would now cost more than `most`.
 * Returns 0, -EBUSY (it would), or as swvi_tracee_stop does.
 */
int swvi_stop_for(struct swvi_stops *stops, pid_t tid, enum swvi_stop_cost most,
                  void (*function)(struct swvi_tracee *tracee, void *user), void *user);

#endif
