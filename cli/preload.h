/* Getting one of our objects into the programs that we run. */
#ifndef SWV_CLI_PRELOAD_H
#define SWV_CLI_PRELOAD_H

/*
 * Finds <libdir>/stackweave/NAME from where the command itself is, and names it in the environment.
 * Returns 0, or an exit status after saying why not.
 */
int swvi_preload(const char *name);

#endif
