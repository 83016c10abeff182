/* Deciding whether a program that the host is about to start gets the agent. */
#ifndef SWV_RUNTIME_AGENT_LAUNCH_H
#define SWV_RUNTIME_AGENT_LAUNCH_H

#include <spawn.h>
#include <stdbool.h>

#include "runtime/agent/protocol.h"

/* How a call names the program. */
struct swvi_launch {
    int folder;       /* as for openat; the program itself if path is NULL */
    const char *path; /* it is not read before the kernel has accepted it, unless it is searched */
    bool is_searched; /* in PATH */
    const posix_spawn_file_actions_t *actions; /* which may change the folder; or NULL */
};

/* From now on, the recorder is told of each program that cannot load the agent. */
void swvi_launch_report_to(const struct swvi_invitation *invitation);

/* Whether the program may be given our variables. It is as safe as the calls of obstacle.h. */
bool swvi_launch_allows_agent(const struct swvi_launch *launch);

#endif
