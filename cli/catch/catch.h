/* What the parts of `stackweave catch` share. */
#ifndef SWV_CLI_CATCH_CATCH_H
#define SWV_CLI_CATCH_CATCH_H

/* Tells the preloaded object its swv_crash_options: "FLAGS,DUMP_SIGNAL,TIMEOUT_MS". */
#define CATCH_VARIABLE "STACKWEAVE_CATCH"

/* Reads a report's frames from stdin, and prints them with names. Returns the exit status. */
int swvi_catch_add_names(void);

#endif
