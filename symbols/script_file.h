/*
 * A VM keeps only a script's path. The file there now stands for what the VM loaded only if the
 * path has led to it, unchanged, ever since the process image began.
 */
#ifndef SWV_SYMBOLS_SCRIPT_FILE_H
#define SWV_SYMBOLS_SCRIPT_FILE_H

#include "symbols/process.h"

/* The text and a NUL, to be freed; or NULL if it is in doubt. *status is the file's. */
char *swvi_script_read(const struct swvi_process *process, const char *source, struct stat *status);

/* Whether that still holds, of the same file. */
bool swvi_script_unchanged(const struct swvi_process *process, const char *source,
                           const struct stat *status);

/* The file that the process would load now, if there is one. */
bool swvi_script_stat(const struct swvi_process *process, const char *source, struct stat *status);

#endif
