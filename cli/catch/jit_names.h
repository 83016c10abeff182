/* Naming the generated code in a report from the process's perf maps and jitdumps. */
#ifndef SWV_CLI_CATCH_JIT_NAMES_H
#define SWV_CLI_CATCH_JIT_NAMES_H

#include <sys/types.h>

#include "symbols/jit_files/names.h"

/* Set the pid, which is 0 if no file may be read, and zero the rest. */
struct swvi_catch_jit_names {
    pid_t pid;
    bool is_read;
    struct swvi_jit_names names;
};

/* Names the frame if it is of unnamed generated code. The files are read at the first such one. */
void swvi_catch_name_generated(struct swvi_catch_jit_names *jit, swv_source_frame *frame);

void swvi_catch_jit_names_free(struct swvi_catch_jit_names *jit);

#endif
