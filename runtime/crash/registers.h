/* The general registers of a crashed thread, as lines of a report. Signal-safe. */
#ifndef SWV_RUNTIME_CRASH_REGISTERS_H
#define SWV_RUNTIME_CRASH_REGISTERS_H

#include <ucontext.h>

#include "runtime/crash/output.h"

/* `line` must be empty, and is left so. */
void swvi_print_registers(struct swvi_output *output, struct swvi_line *line,
                          const ucontext_t *context);

#endif
