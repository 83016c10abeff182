/*
 * A process that has changed its root or its user may be unable to run the command, to read its own
 * files or to open the file for reports. So just before the change, the command is started as a
 * server, which keeps the old root and user. It serves the process and those that it forks, and
 * ends when the last of them has ended or run another program.
 *
 * They talk through shared memory, a struct swvi_wire_mailbox. The host holds no descriptor for
 * that, so it has none that it could close, or that would lead out of its new root.
 *
 * Signal-safe; block all signals meanwhile.
 */
#ifndef SWV_RUNTIME_CRASH_SERVER_H
#define SWV_RUNTIME_CRASH_SERVER_H

#include "runtime/crash/job.h"

/* False if there is a server already, or if starting one could disturb the host. */
bool swvi_server_may_start(void);

/* The report must have been begun. It lends its memory and its settings. */
void swvi_server_start(struct swvi_report *report);

/* As swvi_job_run, for JOB_ADD_NAMES. Returns false if there is no server. */
bool swvi_server_add_names(struct swvi_job *job);

/* Whether there is a server, and it has the file for reports open. */
bool swvi_server_has_file(void);

/* Has the server append to that file. Returns 0 or an error. */
int swvi_server_append(const char *bytes, size_t size, uint64_t patience_ms);

#endif
