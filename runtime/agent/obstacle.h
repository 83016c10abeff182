/* Telling from a program's file whether the agent can be preloaded into it. */
#ifndef SWV_RUNTIME_AGENT_OBSTACLE_H
#define SWV_RUNTIME_AGENT_OBSTACLE_H

#include <stdbool.h>
#include <stdint.h>

enum swvi_obstacle_kind {
    OBSTACLE_NONE, /* or none that can be seen, as when the file may be run but not read */
    OBSTACLE_STATIC,
    OBSTACLE_MUSL,
    OBSTACLE_I386,
    OBSTACLE_ARCHITECTURE,
    OBSTACLE_C_LIBRARY,
    OBSTACLE_SETUID,
    OBSTACLE_SETGID,
    OBSTACLE_CAPABILITIES,
    OBSTACLE_EFFECTIVE_IDS,
    OBSTACLE_UNREADABLE_AGENT,
    OBSTACLE_KINDS
};

struct swvi_obstacle {
    uint8_t kind;
    uint8_t in_interpreter; /* the program is a script, and the obstacle is in what runs it */
};

/*
 * Whether the program may be given our variables. The first three obstacles are in programs that
 * ignore our entry of LD_PRELOAD (see platforms.cmake), and hand it on to the programs they start.
 */
static inline bool swvi_obstacle_allows_variables(struct swvi_obstacle obstacle)
{
    return obstacle.kind <= OBSTACLE_I386;
}

/*
 * `folder` and `path` are as for openat. These calls may come from a handler or a vfork child: they
 * take no lock and little stack, allocate nothing, keep errno, and are no cancellation points.
 */
bool swvi_is_runnable(int folder, const char *path);
struct swvi_obstacle swvi_obstacle_find(int folder, const char *path);

#endif
