/* Buffers for handlers that read GDB's images, which are too large for a signal stack. */
#ifndef SWV_JITREG_IMPORT_SCRATCH_H
#define SWV_JITREG_IMPORT_SCRATCH_H

#include <stdbool.h>

#define SCRATCH_BYTES (16U * 1024)

/* Maps them, unless that has been done. False if there is no memory. */
bool swvi_scratch_prepare(void);

/* NULL if all are taken. Both are signal-safe. Giving back any other pointer does nothing. */
void *swvi_scratch_take(void);
void swvi_scratch_give_back(const void *buffer);

#endif
