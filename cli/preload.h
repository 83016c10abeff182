/* Getting one of our objects into the programs that we run. */
#ifndef SWV_CLI_PRELOAD_H
#define SWV_CLI_PRELOAD_H

/* Without this, a host built with AddressSanitizer refuses to start behind any preloaded object. */
#define ASAN_OPTION "verify_asan_link_order=0"

/*
 * Finds <libdir>/stackweave/NAME from where the command itself is, and names it in the environment.
 * Returns 0, or an exit status after saying why not.
 */
int swvi_preload(const char *name);

#endif
