/*
 * Finds the source files of one process's functions as they are first sampled, so that a report can
 * find them again from any folder, and tell whether they have changed.
 */
#ifndef SWV_PROFILE_LIVE_SOURCE_FILES_H
#define SWV_PROFILE_LIVE_SOURCE_FILES_H

#include "profile/rows.h"
#include "profile/source_file.h"
#include "symbols/resolve.h"

/* Zero it before the first use. */
struct swvi_source_files {
    struct rows questions, answers; /* in step */
    struct rows stamps, crcs;       /* likewise: of the files that have been read */
    struct rows paths;
    int error;
};

/* The path is NULL if there is no such file. It lasts until the next call. */
struct swvi_source_file swvi_source_files_find(struct swvi_source_files *files,
                                               const struct swvi_process *process,
                                               const swv_source_frame *frame);

/* Leaves it ready for use again. */
void swvi_source_files_clear(struct swvi_source_files *files);

#endif
