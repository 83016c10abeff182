/* Building lines of text without stdio. Signal-safe. */
#ifndef SWV_BASE_LINE_H
#define SWV_BASE_LINE_H

#include <stddef.h>
#include <stdint.h>

/* Text in the caller's buffer. It always ends with a NUL, once anything has been added. */
struct swvi_line {
    char *text;
    size_t size, length;
    /* Called when the buffer is full, to write it out and empty it. If NULL, the rest is cut. */
    void (*flush)(struct swvi_line *line);
};

/*
 * Names come from the host and its scripts, and must neither start a line nor command a terminal.
 * So each byte that is not part of a printable character is written as \xNN.
 */
void swvi_line_add(struct swvi_line *line, const char *text);

void swvi_line_decimal(struct swvi_line *line, uint64_t number);

/* With 0x before it, and up to 16 digits. */
void swvi_line_hex(struct swvi_line *line, uint64_t number, int min_digits);

/* Adds at least one space, and more until `length` reaches the column. */
void swvi_line_pad(struct swvi_line *line, size_t column);

/* Adds a newline, even to a line that was cut. */
void swvi_line_end(struct swvi_line *line);

#endif
