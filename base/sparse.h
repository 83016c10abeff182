/* Large buffers of which little is used. */
#ifndef SWV_BASE_SPARSE_H
#define SWV_BASE_SPARSE_H

#include <stddef.h>

/*
 * Zeroed memory that costs nothing until it is touched, even under mlockall(MCL_FUTURE), or NULL.
 * Its first `guard` bytes fault. munmap frees it. Signal-safe.
 */
void *swvi_map_sparse(size_t size, size_t guard);

#endif
