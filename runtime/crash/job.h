/* Running `stackweave catch JOB` on a report's behalf. Signal-safe; block all signals meanwhile. */
#ifndef SWV_RUNTIME_CRASH_JOB_H
#define SWV_RUNTIME_CRASH_JOB_H

#include "runtime/crash/report.h"

/* The command's input is the report's wire, and its reply goes in the room that the wire has left.
 */
struct swvi_job {
    struct swvi_report *report;
    const char *name;
    pid_t host; /* set when it is run */
    /* If not NULL, runs before the command does, with its descriptors and with our memory. */
    bool (*prepare)(struct swvi_job *job);
    char *reply; /* aligned to 8 bytes */
    size_t reply_size, reply_room;
    const char *failure; /* NULL if the command succeeded */
};

#define FAILURE_TOO_SLOW "the time limit passed"
#define FAILURE_TOO_LONG "there are too many frames"
#define FAILURE_IN_COMMAND "the stackweave command failed"

struct swvi_job swvi_job_make(struct swvi_report *report, const char *name);

/* Waits for the command, up to the time limit. After a failure, the reply holds what came so far.
 */
void swvi_job_run(struct swvi_job *job);

#endif
