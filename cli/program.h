/* Finding the program that the user wants run. */
#ifndef SWV_CLI_PROGRAM_H
#define SWV_CLI_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

#include "runtime/agent/obstacle.h"

enum {
    SWVI_EXIT_CANNOT_RUN = 126,
    SWVI_EXIT_NOT_FOUND = 127
};

/*
 * Looks a command up as a shell does, and tells what would keep the agent out of it. Returns 0, or
 * after saying why not, the status with which a shell would exit.
 */
int swvi_program_find(const char *name, char path[PATH_MAX], struct swvi_obstacle *obstacle);

/* The obstacle as a clause, such as "it is statically linked". It lasts until the next call. */
const char *swvi_obstacle_text(struct swvi_obstacle obstacle);

/* If path is a script, replaces it with its interpreter, looking through `env`. */
bool swvi_program_interpreter(char path[PATH_MAX]);

#endif
