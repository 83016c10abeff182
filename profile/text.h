/* Names come from the profiled program, and may hold any bytes. This makes them harmless text. */
#ifndef SWV_PROFILE_TEXT_H
#define SWV_PROFILE_TEXT_H

#include <stackweave/profile.h>

/*
 * A copy, to be freed, that is valid UTF-8 on one line: each byte of a control character, of a
 * change of writing direction or of invalid UTF-8 is spelled \xNN. NULL if there is no memory.
 */
char *swvi_printable(const char *text);

/* Fills in error, which may be NULL, as far as its size covers, and returns code. */
int swvi_fail(swv_profile_error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* As swvi_fail, with "cannot VERB NAME: " and what the negative errno value means. */
int swvi_fail_on(swv_profile_error *error, int code, const char *verb, const char *name);

#endif
