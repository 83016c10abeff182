/*
 * Writing to a path that the user gave. A regular file is first written as a draft, and an older
 * file of its name is touched only once the draft is whole. That file keeps its links, owner and
 * permissions. A stream, as output_path.h defines it, is added to.
 *
 * Each function that returns an int returns 0 or a negative errno value.
 */
#ifndef SWV_PROFILE_OUTPUT_H
#define SWV_PROFILE_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>

struct output {
    int fd;         /* the caller closes it, after committing */
    char *target;   /* the regular file, with links followed; NULL for a stream */
    char *partial;  /* the draft, removed unless it is committed or kept; NULL if it is in memory */
    bool is_placed; /* the target is, or has become, what was written */
};

bool swvi_output_is_stream(const char *path);

/* Whether the path could be written. Leaves nothing behind, and does not open a stream. */
int swvi_output_probe(const char *path);

/*
 * With early, a file that replaces none has its final name from the start, so that it is found if
 * this process is killed.
 */
int swvi_output_open(struct output *output, const char *path, bool early);

/* Writes all of the bytes, and waits if the descriptor is one that does not block. */
int swvi_output_write(int fd, const void *bytes, size_t size);

/*
 * Unless `kept` is NULL, an older file is first saved as NAME.old or, if its folder does not allow
 * that, among the temporary files. `kept` has PATH_MAX bytes, and then receives the path.
 */
int swvi_output_commit(struct output *output, char *kept);

void swvi_output_free(struct output *output, bool keep_partial);

#endif
