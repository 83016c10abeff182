/* What a profile says of the command that it is of. Profiles are passed around, and arguments hold
 * passwords. */
#ifndef SWV_PROFILE_COMMAND_LINE_H
#define SWV_PROFILE_COMMAND_LINE_H

#include <stdbool.h>

/*
 * Joins the words, which end with NULL, into a line that the caller frees; or returns NULL. Unless
 * `full`, an ellipsis stands for each argument that does not name an existing file.
 */
char *swvi_command_line(char *const *words, bool full);

/* The program of this process, with none of its arguments. The caller frees it; it may be NULL. */
char *swvi_own_program(void);

#endif
