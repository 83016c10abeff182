/* When `record` samples, and when it writes: --delay, --duration, --every, --keep and --serve. */
#ifndef SWV_CLI_RECORD_SCHEDULE_H
#define SWV_CLI_RECORD_SCHEDULE_H

#include "cli/record/server.h"

/* Zero it to begin. */
struct swvi_schedule {
    uint64_t delay_ns, duration_ns, every_ns; /* each may be 0 */
    const char *keep, *address;               /* as given, or NULL */
    struct swvi_series series;
    struct swvi_server server;
};

/* Exits with a usage error if these options do not fit together. Adds the default output. */
void swvi_schedule_check(struct swvi_schedule *schedule, struct swvi_outputs *outputs);

/* Before the session starts. Returns 0, or an exit status after saying why not. */
int swvi_schedule_prepare(struct swvi_schedule *schedule, struct swvi_session *session);

/* Records the session to its end. Returns false if an output failed or lacks samples. */
bool swvi_schedule_record(struct swvi_schedule *schedule, struct swvi_session *session);

#endif
