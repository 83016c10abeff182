/* Places a VM's calls among the physical frames. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_WEAVE_H
#define SWV_HOSTS_LUA_PUC_WEAVE_H

#include "hosts/lua/puc/objects.h"

void swvi_puc_weave(struct reader *reader);

/* For a thread that has no physical frames: all of its calls from `top` outward. */
void swvi_puc_report_calls(const struct reader *reader, const struct thread *thread,
                           const struct call *top);

#endif
