/*
 * Memory for handlers that read GDB's images. Many programs hold a list and never add to it, so
 * none is mapped until it is needed. All of this is signal-safe.
 */
#ifndef SWV_JITREG_IMPORT_SCRATCH_H
#define SWV_JITREG_IMPORT_SCRATCH_H

#include <stddef.h>

#define SCRATCH_BYTES (16U * 1024)

/* Returns *memory, after pointing it at zeroed memory if it was NULL. NULL if there is none. */
void *swvi_map_once(_Atomic(void *) *memory, size_t size);

/* A buffer, or NULL if all are taken. Giving back any other pointer does nothing. */
void *swvi_scratch_take(void);
void swvi_scratch_give_back(const void *buffer);

#endif
