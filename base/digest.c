#include "base/digest.h"

#include <string.h>

#define PARTS 8
#define PART (SWVI_DIGEST_WHOLE / PARTS)
#define PIECE 128

/* Takes two words with one multiplication, which is twice as fast as swvi_hash. */
static uint64_t add_pair(uint64_t hash, uint64_t first, uint64_t second)
{
    unsigned __int128 product =
        (unsigned __int128)(first ^ 0x9e3779b97f4a7c15U) * (second ^ hash ^ 0x2545f4914f6cdd1dU);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static ALWAYS_INLINE void add_part(struct swvi_digest *digest, uintptr_t from, size_t length,
                                   swvi_digest_filter *filter, void *user)
{
    uint64_t words[PIECE / sizeof(uint64_t)];
    for (size_t size; length; from += size, length -= size) {
        size = length < PIECE ? length : PIECE;
        size_t last_pair = (size - 1) / 16 * 2;
        words[last_pair] = words[last_pair + 1] = 0;
        if (!swvi_digest_read(digest, words, from, size))
            return;
        if (filter)
            filter(user, words, size);
        uint64_t hash = digest->hash;
        for (size_t i = 0; i <= last_pair; i += 2)
            hash = add_pair(hash, words[i], words[i + 1]);
        digest->hash = hash;
    }
}

void swvi_digest_filtered(struct swvi_digest *digest, uintptr_t from, size_t length,
                          swvi_digest_filter *filter, void *user)
{
    swvi_digest_number(digest, length);
    size_t start = 0;
    if (length > SWVI_DIGEST_WHOLE) {
        size_t step = (length - PART) / (PARTS - 1) & ~(size_t)7;
        for (size_t part = 0; part < PARTS - 1; part++)
            add_part(digest, from + part * step, PART, filter, user);
        start = (length - PART) & ~(size_t)7;
    }
    add_part(digest, from + start, length - start, filter, user);
}
