/*
 * Writing a report's lines, within a time limit. Signal-safe; block SIGPIPE and SIGXFSZ meanwhile.
 */
#ifndef SWV_RUNTIME_CRASH_OUTPUT_H
#define SWV_RUNTIME_CRASH_OUTPUT_H

#include <limits.h>
#include <stdbool.h>

#include "base/line.h"

/* Stands for a descriptor of the file for reports, which only the server has open. */
#define FD_OF_SERVER INT_MAX

struct swvi_output {
    int fd;
    int error;            /* the first; nothing more is written after it */
    uint64_t patience_ms; /* what is left of the time that we wait for a full fd */
};

bool swvi_output_is_terminal(const struct swvi_output *output);

void swvi_output_bytes(struct swvi_output *output, const char *bytes, size_t size);

/* Ends the line, writes it in one piece if the fd takes that, and empties it. */
void swvi_output_line(struct swvi_output *output, struct swvi_line *line);

#endif
