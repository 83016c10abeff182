/* The command itself may have inherited a seccomp filter, which kills for calls that it lacks. */
#ifndef SWV_CLI_RARE_CALLS_H
#define SWV_CLI_RARE_CALLS_H

#include <stdbool.h>

/* Whether the system call may be tried. Under a filter, a child makes it with invalid arguments. */
bool swvi_survives_call(long number);

#endif
