/* What /proc says of a live process, as far as its JIT's files depend on it. */
#ifndef SWV_SYMBOLS_JIT_FILES_IDENTITY_H
#define SWV_SYMBOLS_JIT_FILES_IDENTITY_H

#include "symbols/jit_files/files.h"

/*
 * Finds the user as whom it makes files, and its ID in its own namespace. Returns false, and
 * changes neither, if it has gone.
 */
bool swvi_process_identity(pid_t pid, uid_t *uid, uint32_t *own_pid);

/* An O_PATH descriptor of its PERF_MAP_FOLDER, or -1. */
int swvi_open_map_folder(pid_t pid);

/*
 * Describes a process that no recorder has watched. `first` is what its image noted as it began, or
 * NULL. Returns false if /proc does not tell.
 */
bool swvi_jit_process_find(pid_t pid, const struct swvi_generation *first,
                           struct swvi_jit_process *process);

#endif
