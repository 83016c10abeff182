/*
 * Getting back the file behind one of our own mappings, when it has no name and no descriptor any
 * more. /proc/self/map_files would open it, but only for root. Signal-safe.
 */
#ifndef SWV_BASE_MAPPED_FILE_H
#define SWV_BASE_MAPPED_FILE_H

#include <stdint.h>

/*
 * Copies the file whose first page is mapped at `start` into a new memfd, which is closed on exec.
 * Zeros fill its last page. The mapping must stay meanwhile, and nobody may write to that page.
 * Returns the descriptor, or a negative errno value: always before Linux 5.14.
 */
int swvi_mapped_file_copy(uintptr_t start);

#endif
