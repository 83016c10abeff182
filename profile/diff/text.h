/* A comparison as text. Each function returns 0 or -ENOMEM, and leaves write errors in the stream.
 */
#ifndef SWV_PROFILE_DIFF_TEXT_H
#define SWV_PROFILE_DIFF_TEXT_H

#include "profile/diff/comparison.h"
#include "profile/report/report.h"

/* What each run was, how the whole has changed, and what may mislead. */
int swvi_diff_print_header(const struct comparison *comparison, FILE *stream);

/* The functions that have changed, those that lead to them, and the largest of the other changes.
 */
int swvi_diff_print_tables(struct comparison *comparison, const struct report_options *options);

/* "slower", "less", "noise", ... */
const char *swvi_verdict_name(const struct comparison *comparison, enum verdict verdict);

#endif
