/*
 * A 64-bit digest of numbers and of the host's memory, made in bounded time. It has no seed, so
 * equal input gives equal digests in all processes. Signal-safe.
 */
#ifndef SWV_BASE_DIGEST_H
#define SWV_BASE_DIGEST_H

#include <stackweave/capture.h>

#include "base/util.h"

/* Memory up to this size is read whole. Of more, as much is read in eight evenly spread parts. */
#define SWVI_DIGEST_WHOLE 8192

typedef bool swvi_read_fn(swv_walk *walk, void *to, uintptr_t from, size_t length);

struct swvi_digest {
    swv_walk *walk;
    swvi_read_fn *read;
    uint64_t hash;
    size_t work; /* the bytes that were read, and some more for each read */
    bool failed;
};

static inline void swvi_digest_number(struct swvi_digest *digest, uint64_t number)
{
    digest->hash = swvi_hash(digest->hash, number);
}

/* Reads memory without adding it. An error spoils the digest. */
static inline bool swvi_digest_read(struct swvi_digest *digest, void *to, uintptr_t from,
                                    size_t length)
{
    digest->work += length + 32;
    digest->failed = digest->failed || !digest->read(digest->walk, to, from, length);
    return !digest->failed;
}

/*
 * May change a copy of a piece of the memory before it is added. A piece begins at a multiple of
 * 8 bytes from the memory's start.
 */
typedef void swvi_digest_filter(void *user, void *piece, size_t length);

/* Adds the memory and its length. */
void swvi_digest_filtered(struct swvi_digest *digest, uintptr_t from, size_t length,
                          swvi_digest_filter *filter, void *user);

static inline void swvi_digest_memory(struct swvi_digest *digest, uintptr_t from, size_t length)
{
    swvi_digest_filtered(digest, from, length, NULL, NULL);
}

/* 0 if, and only if, a read failed. */
static inline uint64_t swvi_digest_result(const struct swvi_digest *digest)
{
    return digest->failed ? 0 : digest->hash + !digest->hash;
}

#endif
