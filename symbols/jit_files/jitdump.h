/* Reading a jitdump: names, lines and moves, each with its time. */
#ifndef SWV_SYMBOLS_JIT_FILES_JITDUMP_H
#define SWV_SYMBOLS_JIT_FILES_JITDUMP_H

#include <stdio.h>

#include "symbols/jit_files/names.h"

/* Which of a dump's records count. Times are on CLOCK_MONOTONIC. */
struct swvi_dump_part {
    uint32_t pid;
    uint64_t from_ns, until_ns;
    uint64_t now_ns; /* a later time in a record is on some other clock */
    /* When the file was last written, or 0 if records that have no usable time do not count. */
    uint64_t written_ns;
    bool has_shifted_lines; /* the file's writer is known to add a bias: see jitdump.c */
};

/* Adds the records to the names. A damaged record is passed over, if its size can be. */
void swvi_jitdump_read(FILE *file, const struct swvi_dump_part *part, struct swvi_jit_names *names);

#endif
