/* Unpacking Zstandard frames (RFC 8878), with libc alone, for the reason that inflate.h gives. */
#ifndef SWV_BASE_UNZSTD_H
#define SWV_BASE_UNZSTD_H

#include "base/util.h"

/*
 * False unless the frames are well formed, need no dictionary, and hold exactly `size` bytes. Their
 * optional checksums, which linkers leave out, are passed over. Not signal-safe.
 */
bool swvi_unzstd(void *to, size_t size, const void *from, size_t from_size);

#endif
