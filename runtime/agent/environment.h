/* Putting our variables into the environment of a program that the host starts, or taking them out.
 */
#ifndef SWV_RUNTIME_AGENT_ENVIRONMENT_H
#define SWV_RUNTIME_AGENT_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Keeps the variable by which a command instructs the agent, in case the host clears its
 * environment. Call it once for each command. `prefix` is "NAME=", and must last. `value` is
 * copied.
 */
void swvi_environment_remember(const char *prefix, const char *value);

/* The rest may be called from a handler or a vfork child. */

/* Whether a new program could read the agent's file, under today's user and root folder. */
bool swvi_environment_reaches_agent(void);

/*
 * The room that a copy takes which has our variables, or which lacks them if not `with_agent`. It
 * is 0 if the environment is like that already.
 */
size_t swvi_environment_copy_size(char *const *environment, bool with_agent);

/* Makes that copy. Each byte of the room is written only once, with its final value. */
char **swvi_environment_copy(char *const *environment, bool with_agent, void *room);

#endif
