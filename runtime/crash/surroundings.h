/* What has changed around the process since crash reports were first installed. Signal-safe. */
#ifndef SWV_RUNTIME_CRASH_SURROUNDINGS_H
#define SWV_RUNTIME_CRASH_SURROUNDINGS_H

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Notes the process's ID, its root and its seccomp filters. Calls after the first do nothing. */
void swvi_surroundings_note(void);

/* A process that was forked since has another. */
pid_t swvi_first_pid(void);

bool swvi_root_has_changed(void);

/* Whether the calling thread has a seccomp filter that it did not have then. */
bool swvi_has_new_filter(void);

static inline bool swvi_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

#endif
