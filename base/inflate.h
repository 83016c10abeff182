/*
 * Unpacking a zlib stream (RFC 1950 and 1951). The core needs libc alone, and reads compressed
 * unwind data in the middle of the host's dlopen, where it must not load another library.
 */
#ifndef SWV_BASE_INFLATE_H
#define SWV_BASE_INFLATE_H

#include "base/util.h"

/* False unless the stream is sound, has the right checksum, and holds exactly `size` bytes. */
bool swvi_inflate(void *to, size_t size, const void *from, size_t from_size);

#endif
