/* Having one running process sample itself for our recorder. */
#ifndef SWV_CLI_ATTACH_ENLIST_H
#define SWV_CLI_ATTACH_ENLIST_H

#include "cli/attach/target.h"
#include "cli/record/listener.h"

/* Its hello then waits at the listener. Returns false, with the cause in the target, if not. */
bool swvi_enlist(struct swvi_target *target, struct swvi_listener *listener,
                 const char *agent_path);

#endif
