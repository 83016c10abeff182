/* The files of a run that has many windows. Only the newest are kept. */
#ifndef SWV_CLI_RECORD_SERIES_H
#define SWV_CLI_RECORD_SERIES_H

#include "cli/record/outputs.h"

/* Set the first two fields and zero the rest. */
struct swvi_series {
    const struct swvi_outputs *outputs;
    size_t keep;     /* files of each output; 0 for all */
    uint64_t number; /* of the last window */
    struct swvi_written {
        struct swvi_written_file *files; /* a circle of `keep` */
        uint64_t count;                  /* ever added to it */
    } written[SWVI_MAX_REPEATS];
};

/* Whether the last part of the path holds %n, which stands for the window's number. */
bool swvi_series_is_numbered(const char *path);

/* Writes the next window. Returns false, after saying why, if any of its files failed. */
bool swvi_series_add(struct swvi_series *series, const swv_profile *profile);

void swvi_series_free(struct swvi_series *series);

#endif
