/* Putting our variables back into an environment of the host's own making. */
#ifndef SWV_RUNTIME_AGENT_ENVIRONMENT_H
#define SWV_RUNTIME_AGENT_ENVIRONMENT_H

#include <stddef.h>

/*
 * Keeps what a new image needs to load the calling object, in case the host clears its environment.
 * `prefix` is that of the object's own variable, "NAME=", and must last. `value` is copied.
 */
void swvi_environment_remember(const char *prefix, const char *value);

/*
 * The room that a repaired copy takes, little enough for a stack; or 0 if the environment is to
 * stay as it is. Neither call allocates, since they may come from a vfork child.
 */
size_t swvi_environment_repair_size(char *const *environment);
char **swvi_environment_repair(char *const *environment, void *room);

#endif
