/* What the parts of `stackweave catch` share. */
#ifndef SWV_CLI_CATCH_CATCH_H
#define SWV_CLI_CATCH_CATCH_H

#include <stdio.h>
#include <sys/types.h>

#include "symbols/resolve.h"

/* The jobs that a reporting process gives us: see runtime/crash/wire.h. Each returns its status. */
int swvi_catch_add_names(pid_t pid);
int swvi_catch_find_vms(pid_t pid);
int swvi_catch_serve(pid_t pid);

/* May change a frame and its module, before they are named. */
typedef void swvi_frame_filter(swv_frame *frame, swv_module *module);

/*
 * Prints a report's records with names. `filter` may be NULL. A VM's own calls are folded, unless
 * `unfolded` or the records say otherwise. Returns false if the records are damaged, or memory ran
 * out.
 */
bool swvi_catch_print_names(FILE *out, const struct swvi_process_desc *process, const char *records,
                            size_t size, swvi_frame_filter *filter, bool unfolded);

#endif
