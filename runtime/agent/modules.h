/* Lists the modules that the program begins with, for the hello. */
#ifndef SWV_RUNTIME_AGENT_MODULES_H
#define SWV_RUNTIME_AGENT_MODULES_H

#include "runtime/agent/protocol.h"

/* The list must be zero. */
void swvi_agent_list_modules(struct swvi_first_modules *list);

#endif
