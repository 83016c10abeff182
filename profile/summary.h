/* A profile in a few numbers and lines. */
#ifndef SWV_PROFILE_SUMMARY_H
#define SWV_PROFILE_SUMMARY_H

#include <stackweave/profile.h>

struct swvi_summary {
    uint64_t samples;
    uint64_t periods;  /* the samples' weights */
    uint64_t complete; /* periods whose stack reached its root with no scanning */
    uint64_t lost, unseen_ns;
    uint32_t threads, processes; /* that have samples */
    double seconds;              /* that the samples stand for */
    double asked_hz, achieved_hz;
};

int swvi_summarize(const swv_profile *profile, struct swvi_summary *summary);

/*
 * Prints a report's header (samples, rate, losses, complete stacks and why the rest ended, notes),
 * then the functions and script lines with the most self time, if hottest is not 0. Returns 0 or
 * -ENOMEM.
 */
int swvi_summary_print(const swv_profile *profile, FILE *stream, unsigned hottest, bool color);

#endif
