/* Getting one of our objects into another program. Each call prints the cause of its failure. */
#ifndef SWV_CLI_RECORD_LAUNCH_H
#define SWV_CLI_RECORD_LAUNCH_H

#include <limits.h>
#include <stdbool.h>

enum {
    SWVI_EXIT_CANNOT_RUN = 126,
    SWVI_EXIT_NOT_FOUND = 127
};

/* Looks a command up as a shell does. Returns 0, or the status with which a shell would exit. */
int swvi_program_locate(const char *name, char path[PATH_MAX]);

/* The same, but also refuses a program into which nothing can be preloaded. */
int swvi_program_find(const char *name, char path[PATH_MAX]);

/* If path is a script, replaces it with its interpreter, looking through `env`. */
bool swvi_program_interpreter(char path[PATH_MAX]);

/* Finds <libdir>/stackweave/NAME from where the command itself is. Returns 0 or an exit status. */
int swvi_sibling_library(const char *name, char path[PATH_MAX]);

/* Has the programs that we run load this object. Returns 0 or an exit status. */
int swvi_preload_add(const char *path);

#endif
