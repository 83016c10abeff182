/*
 * A VM keeps only a script's path. The file there now stands for what the VM loaded only if the
 * path has led to it, unchanged, ever since the process image began.
 */
#ifndef SWV_SYMBOLS_SCRIPT_FILE_H
#define SWV_SYMBOLS_SCRIPT_FILE_H

#include "symbols/process.h"

/*
 * Returns the script's text with a NUL, to be freed; or NULL if the file may not be the one that
 * the VM loaded. Sets *status to the file's.
 */
char *swvi_script_read(const struct swvi_process *process, const char *source, struct stat *status);

/* Whether the path still leads to the unchanged file for which swvi_script_read gave *status. */
bool swvi_script_unchanged(const struct swvi_process *process, const char *source,
                           const struct stat *status);

/* Sets *status for the file that the process would load now. Returns false if there is none. */
bool swvi_script_stat(const struct swvi_process *process, const char *source, struct stat *status);

#endif
