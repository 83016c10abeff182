/*
 * The functions that the reader of samples has named from their scripts. It adds them here, and
 * from then on a VM need not look for hints of their names. The set may be in another process's
 * hands, and forgets an entry whenever another takes its place. Signal-safe.
 */
#ifndef SWV_WEAVE_NAMED_H
#define SWV_WEAVE_NAMED_H

#include <stdatomic.h>

#include "base/util.h"

#define NAMED_SLOTS 2048

struct swvi_named {
    _Atomic uint64_t keys[NAMED_SLOTS];
};

/* `source` is the swvi_hash_text of the frame's source. Never 0. */
static inline uint64_t swvi_named_key(uint64_t source, int32_t first_line, uint64_t definition,
                                      uint32_t instance)
{
    uint64_t place = swvi_hash(source, (uint64_t)(uint32_t)first_line << 32 | instance);
    return swvi_hash(place, definition) | (uint64_t)1 << 63;
}

static inline bool swvi_named_holds(const struct swvi_named *named, uint64_t key)
{
    return atomic_load_explicit(&named->keys[key % NAMED_SLOTS], memory_order_relaxed) == key;
}

/* A needless store would take the entry out of the caches of the processor that samples. */
static inline void swvi_named_add(struct swvi_named *named, uint64_t key)
{
    if (!swvi_named_holds(named, key))
        atomic_store_explicit(&named->keys[key % NAMED_SLOTS], key, memory_order_relaxed);
}

#endif
