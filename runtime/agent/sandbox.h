/* Noticing that the host has installed a seccomp filter, which may kill on any call of our own. */
#ifndef SWV_RUNTIME_AGENT_SANDBOX_H
#define SWV_RUNTIME_AGENT_SANDBOX_H

#include <stdbool.h>

/* Neither makes a system call. A filter that this image inherited does not count. */
bool swvi_sandbox_is_entered(void);

/* What swvi_environment_reaches_agent said before the first filter; false if one would kill us. */
bool swvi_sandbox_reaches_agent(void);

#endif
