/* Getting one of our objects into the programs that we run. */
#ifndef SWV_CLI_PRELOAD_H
#define SWV_CLI_PRELOAD_H

#include <limits.h>

/* The path of <libdir>/stackweave/NAME. Returns 0, or an exit status after saying why not. */
int swvi_private_file(const char *name, char path[PATH_MAX]);

/*
 * Finds <libdir>/stackweave/NAME from where the command itself is, and names it in the environment.
 * Returns 0, or an exit status after saying why not.
 */
int swvi_preload(const char *name);

/* Has the programs that we start look in these folders for unwind data. The list may be NULL. */
void swvi_export_debug_dirs(const char *const *folders);

#endif
