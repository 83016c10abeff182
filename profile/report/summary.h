/* A profile in a few lines. */
#ifndef SWV_PROFILE_REPORT_SUMMARY_H
#define SWV_PROFILE_REPORT_SUMMARY_H

#include <stdbool.h>

#include <stackweave/profile.h>

/*
 * Prints a report's header (samples, rate, losses, complete stacks and why the rest ended, notes),
 * then the functions and script lines with the most self time, if hottest is not 0. Returns 0 or
 * -ENOMEM.
 */
int swvi_summary_print(const swv_profile *profile, FILE *stream, unsigned hottest, bool color);

#endif
