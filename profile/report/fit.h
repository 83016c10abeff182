/* Making printable text fit a number of a terminal's columns. */
#ifndef SWV_PROFILE_REPORT_FIT_H
#define SWV_PROFILE_REPORT_FIT_H

#include <stddef.h>

/* The columns that text takes. Characters that may be wide count as two. */
size_t swvi_columns(const char *text);

/* The length in bytes of the longest start of the text that fits. */
size_t swvi_fitting_length(const char *text, size_t room);

/*
 * Shortens a name in place, no further than it must, with "..." for each part that goes: first the
 * arguments of templates, then the parameters, then the outer scopes of C++ and Rust or the middle
 * of any other name. `room` is at least 8.
 */
void swvi_fit_name(char *name, size_t room);

/*
 * The part of a C++ or Rust name that its definition spells out: with no result type, scopes,
 * template arguments or parameters. It may be empty.
 */
const char *swvi_bare_name(const char *name, size_t *length);

#endif
