/* What the parts of `stackweave catch` share. */
#ifndef SWV_CLI_CATCH_CATCH_H
#define SWV_CLI_CATCH_CATCH_H

#include <sys/types.h>

/* The jobs that a reporting process gives us: see runtime/crash/wire.h. Each returns its status. */
int swvi_catch_add_names(pid_t pid);
int swvi_catch_find_vms(pid_t pid);

#endif
