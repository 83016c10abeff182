/* The one library that `record` and `catch` put into a program: its calls, and what its parts
 * share.
 */
#ifndef SWV_RUNTIME_AGENT_AGENT_H
#define SWV_RUNTIME_AGENT_AGENT_H

#include <stdbool.h>

#include "runtime/agent/filter.h"
#include "runtime/agent/next.h"

/*
 * Starts recording, crash reports or both. Each argument is the value that its variable in
 * protocol.h would have, or NULL. The constructor calls this with the environment's values. An
 * agent that dlopen has loaded redirects the imports of the loaded objects, as an embedder does.
 * Forks are followed; other programs only if the environment asks for that.
 *
 * Returns 0, -EBUSY (that part is still going on), -EINVAL (no invitation), -ECONNREFUSED
 * (its recorder is gone), or why sampling or crash reports could not begin. A part that could start
 * has done so. Neither call is signal-safe, and only one thread at a time may make them.
 */
__attribute__((visibility("default"))) int stackweave_agent_start(const char *invitation,
                                                                  const char *catch_options);

/*
 * Ends both, and frees the ring, the timers and the perf events. Our handler and the alternate
 * stacks stay, for a signal that is still on its way. The agent can then be started again.
 */
__attribute__((visibility("default"))) void stackweave_agent_stop(void);

/* agent.c */
int swvi_agent_start_recording(const char *invitation_text);
void swvi_agent_stop_recording(void);
/* Whether the recording has ended, or its recorder is gone. */
bool swvi_agent_is_abandoned(void);
/* Sends the recorder a copy of the descriptor, and never waits. */
void swvi_agent_send_file(int fd);
/* Ends the recording, if there is one, and has the summary say why. */
void swvi_agent_make_room_to_lock(void);
/* Gives up the work that a seccomp filter rules out. Returns whether new programs can have us. */
bool swvi_agent_before_filter(enum swvi_work allowed);
_Noreturn void swvi_agent_inspect_and_exit(int fd);

/* False in a child made by vfork, which shares our memory and not our handlers. */
bool swvi_agent_in_own_process(void);

/* catch.c */
int swvi_agent_start_catching(const char *text);

/* exports.c: if the agent was preloaded, tells the owner of signals that the hooks are in place. */
void swvi_agent_interpose(void);

/* own_hooks.c: for an agent that dlopen has loaded, has the host call its `prctl` and the like. */
void swvi_agent_redirect_own_hooks(void);

/* plugins.c: from now on, the hooks also reach plugins that are loaded with RTLD_DEEPBIND. */
void swvi_agent_watch_plugins(void);

#endif
