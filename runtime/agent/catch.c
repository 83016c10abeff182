/* The agent's part in `stackweave catch`. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/agent/agent.h"
#include "runtime/crash/service.h"

int swvi_agent_start_catching(const char *text)
{
    swv_crash_options options = {.size = sizeof options};
    int length = 0;
    sscanf(text, "%u,%d,%u,%n", &options.flags, &options.dump_signal, &options.timeout_ms, &length);
    options.path = length && text[length] ? text + length : NULL;
    /* Our exports do not lead to a copy of release 1.0, so that must redirect the imports itself.
     */
    int error = swvi_crash_owner->install(&options, !swvi_crash_owner_is_1_0);
    if (error)
        dprintf(STDERR_FILENO, "stackweave: crashes will not be reported: %s\n", strerror(-error));
    return error;
}
