/* The files that a script's path may stand for. Nothing here says that the VM loaded any of them.
 */
#ifndef SWV_SYMBOLS_SCRIPT_FILE_H
#define SWV_SYMBOLS_SCRIPT_FILE_H

#include <limits.h>

#include "symbols/process.h"

#define SWVI_SCRIPT_PLACES 4

/* Writes the path of one of the places. Returns false if that place does not apply. */
bool swvi_script_path(const struct swvi_process *process, const char *source, int place,
                      char path[static PATH_MAX]);

/*
 * Returns the text with a NUL, to be freed, and sets *status; or NULL if the file cannot be read,
 * is not a regular one, or is larger than 16 MiB.
 */
char *swvi_script_read(const char *path, struct stat *status);

#endif
