/* Places a VM's calls among the physical frames. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_WEAVE_H
#define SWV_HOSTS_LUA_PUC_WEAVE_H

#include "hosts/lua/puc/objects.h"

void swvi_puc_weave(struct reader *reader);

#endif
