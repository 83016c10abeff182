/* Lists the modules that the program begins with, for the hello. */
#ifndef SWV_CLI_RECORD_AGENT_MODULES_H
#define SWV_CLI_RECORD_AGENT_MODULES_H

#include "cli/record/protocol.h"

/* The list must be zero. */
void swvi_agent_list_modules(struct swvi_first_modules *list);

#endif
