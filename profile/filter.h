/* Narrowing a profile to some of its samples. */
#ifndef SWV_PROFILE_FILTER_H
#define SWV_PROFILE_FILTER_H

#include <stackweave/profile.h>

/* A sample must match one of the threads, one of the processes, and all of the labels. */
struct filter {
    const char **threads;   /* an ID, or a name that may have shell wildcards */
    const char **processes; /* in the same form */
    const char **labels;    /* KEY=VALUE, or KEY for any value */
    size_t thread_count, process_count, label_count;
    bool live;               /* only blocks that were live at the end */
    uint32_t states;         /* a bit for each thread_state to keep; 0 keeps all */
    uint64_t from_ns, to_ns; /* since the start of the run; to_ns is excluded */
};

/*
 * Returns 0, -ENOMEM, or -ENOENT with a message that says what the profile does have, if a thread,
 * process or label matches no sample at all; or -EINVAL if live blocks are asked of a profile of
 * time, or states of one that does not tell them.
 */
int swvi_profile_filter(swv_profile *profile, const struct filter *filter,
                        swv_profile_error *error);

#endif
