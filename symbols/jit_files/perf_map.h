/* Reading a perf map: lines of "START SIZE NAME", with the numbers in hexadecimal. */
#ifndef SWV_SYMBOLS_JIT_FILES_PERF_MAP_H
#define SWV_SYMBOLS_JIT_FILES_PERF_MAP_H

#include <stdio.h>

#include "symbols/jit_files/names.h"

/* How a file grew: when the bytes up to `size` came. */
struct swvi_growth {
    uint64_t size;
    struct swvi_arrival arrival;
};

struct swvi_map_part {
    uint64_t start;                   /* a line that begins before this offset is left out */
    const struct swvi_growth *growth; /* by rising size; the last is where the part ends */
    size_t growth_count;
    bool is_finished; /* no more will be written, so the last line needs no line feed */
};

/* Adds the part's lines to the names, and passes over those that are damaged. */
void swvi_perf_map_read(FILE *file, const struct swvi_map_part *part, struct swvi_jit_names *names);

#endif
