#include "base/util.h"

#include <errno.h>
#include <string.h>

/* No struct of ours will grow this far, so a larger size is an uninitialised one. */
#define MAX_STRUCT_SIZE 4096

bool swvi_is_zero(const void *bytes, size_t size)
{
    while (size && !((const char *)bytes)[size - 1])
        size--;
    return !size;
}

int swvi_copy_sized(void *ours, size_t our_size, const void *theirs)
{
    size_t size = theirs ? *(const size_t *)theirs : 0;
    if (theirs && (size < sizeof size || size > MAX_STRUCT_SIZE))
        return -EINVAL;
    if (size > our_size && !swvi_is_zero((const char *)theirs + our_size, size - our_size))
        return -E2BIG;
    if (size < our_size)
        memset(ours, 0, our_size);
    if (theirs)
        memcpy(ours, theirs, size < our_size ? size : our_size);
    return 0;
}

uint64_t swvi_hash_bytes(uint64_t hash, const void *bytes, size_t length)
{
    const uint8_t *at = bytes;
    uint64_t word;
    hash = swvi_hash(hash, length);
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = swvi_hash(hash, word);
    }
    for (word = 0; length; length--)
        word = word << 8 | *at++;
    return swvi_hash(hash, word);
}
