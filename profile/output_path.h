/* Finds out where the path of an output leads. */
#ifndef SWV_PROFILE_OUTPUT_PATH_H
#define SWV_PROFILE_OUTPUT_PATH_H

#include <limits.h>
#include <stdbool.h>

/*
 * An output is a regular file, which is replaced, or a stream, which is added to. Streams are
 * pipes, devices, and whatever is named by way of a descriptor, as /dev/stdout is.
 */
struct output_path {
    bool is_stream;
    int descriptor;      /* the descriptor of this process that the path names, or -1 */
    char file[PATH_MAX]; /* the end of the chain of symbolic links, which need not exist yet */
};

/* Returns 0, -EISDIR or another negative errno value. */
int swvi_output_path_follow(const char *path, struct output_path *out);

/* Whether two paths lead to one regular file, or would once that file is made. */
bool swvi_output_paths_collide(const char *first, const char *second);

#endif
