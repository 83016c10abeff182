/* A profile in a few lines. */
#ifndef SWV_PROFILE_REPORT_SUMMARY_H
#define SWV_PROFILE_REPORT_SUMMARY_H

#include <stackweave/profile.h>

/*
 * Prints a report's header: samples, rate, losses, complete stacks and why the rest ended, and
 * notes. Returns 0 or -ENOMEM.
 */
int swvi_summary_print(const swv_profile *profile, FILE *stream);

#endif
