/* A new file that takes the place of an older one only once it is whole. */
#ifndef SWV_PROFILE_OUTPUT_H
#define SWV_PROFILE_OUTPUT_H

#include <stdbool.h>

struct output {
    int fd;        /* the caller closes it before committing, and checks the result */
    char *target;  /* absolute, with links followed; NULL for a pipe or a device */
    char *partial; /* the file being written, which is removed unless it is committed or kept */
};

/* Whether the path names a pipe or a device, which is written to and not replaced. */
bool swvi_output_is_special(const char *path);

/*
 * With early, a file that replaces none has its final name from the start, so that it is found if
 * this process is killed. Returns 0 or a negative errno value.
 */
int swvi_output_open(struct output *output, const char *path, bool early);
int swvi_output_commit(struct output *output);
void swvi_output_free(struct output *output, bool keep_partial);

#endif
