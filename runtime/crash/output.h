/* Text without stdio, written within a time limit. Signal-safe; block SIGPIPE meanwhile. */
#ifndef SWV_RUNTIME_CRASH_OUTPUT_H
#define SWV_RUNTIME_CRASH_OUTPUT_H

#include <stddef.h>
#include <stdint.h>

/* A line that is too long is cut. It ends with a NUL, and one write sends it whole. */
struct swvi_line {
    size_t length;
    char text[2048];
};

/* Bytes that are not printable become '?': names and sources are the host's to choose. */
void swvi_line_add(struct swvi_line *line, const char *text);
void swvi_line_decimal(struct swvi_line *line, uint64_t number);
void swvi_line_hex(struct swvi_line *line, uint64_t number, int min_digits);
void swvi_line_pad(struct swvi_line *line, size_t column);

struct swvi_output {
    int fd;
    int error;            /* the first; nothing more is written after it */
    uint64_t patience_ms; /* what is left of the time that we wait for a full fd */
};

/* Writes the line and a newline, and empties it. */
void swvi_output_line(struct swvi_output *output, struct swvi_line *line);

#endif
