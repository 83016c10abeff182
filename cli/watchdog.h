#ifndef SWV_CLI_WATCHDOG_H
#define SWV_CLI_WATCHDOG_H

/* From now on, a symbol that takes more than 100 ms of CPU time to demangle stays mangled. */
void swvi_watchdog_install(void);

#endif
