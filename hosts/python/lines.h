/* A code object's table of lines, co_linetable. Signal-safe. */
#ifndef SWV_HOSTS_PYTHON_LINES_H
#define SWV_HOSTS_PYTHON_LINES_H

#include "hosts/python/reader.h"

/* It is read a piece at a time, and only as far as is needed. */
struct line_table {
    const struct reader *reader;
    uintptr_t next, end; /* what is not yet in the piece */
    uint8_t at, size;
    uint8_t piece[32];
    bool failed;
    int32_t line;
};

/* Some bytecode that comes from one place in the text. */
struct line_entry {
    uint32_t size; /* in bytes */
    int32_t line;  /* 0 if it has none */
    bool has_columns;
};

/* The most bytecode that one entry covers, from 3.11. A longer instruction goes on in the next. */
#define LONGEST_ENTRY 16

void swvi_python_lines_begin(const struct reader *reader, uintptr_t bytes_object,
                             int32_t first_line, struct line_table *table);

/* False at the end, or if the table has failed. */
bool swvi_python_lines_next(struct line_table *table, struct line_entry *entry);

/* The line of the instruction at a byte offset, as f_lineno gives it; 0 if none, -1 on failure. */
int32_t swvi_python_line_at(const struct reader *reader, uintptr_t bytes_object, int32_t first_line,
                            int32_t offset);

#endif
