#include "hosts/lua/failures.h"

#include <stdatomic.h>

#include "base/util.h"

#define SETS 128
#define WAYS 8
#define LONGEST_PAUSE 256

/* The high half of a key, and then 1 + the requests since its search first failed; or 0. */
static _Alignas(64) _Atomic uint64_t failures[SETS][WAYS];

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

static _Atomic uint64_t *find(uint64_t key)
{
    _Atomic uint64_t *set = failures[key % SETS];
    for (int way = 0; way < WAYS; way++)
        if (!((LOAD(set[way]) ^ key) >> 32))
            return &set[way];
    return NULL;
}

/* A frame that depends on no read is always recalled, unless the capture is to be uncached. */
static NOINLINE bool recalls(swv_walk *walk)
{
    swv_vm_frame frame = {.size = sizeof frame};
    if (swv_walk_recall(walk, 0, 0, &frame))
        return true;
    swv_walk_remember(walk, &frame);
    return false;
}

bool swvi_failure_stands(swv_walk *walk, uint64_t key)
{
    _Atomic uint64_t *entry = find(key);
    if (!entry || !recalls(walk))
        return false;
    uint64_t value = LOAD(*entry);
    uint32_t requests = (uint32_t)value;
    STORE(*entry, value + 1);
    return (requests & (requests - 1)) != 0 && requests % LONGEST_PAUSE != 0;
}

void swvi_failure_note(uint64_t key, bool failed)
{
    _Atomic uint64_t *entry = find(key), *set = failures[key % SETS];
    if (entry && !failed)
        STORE(*entry, 0);
    if (entry || !failed)
        return;
    entry = &set[key / SETS % WAYS];
    for (int way = 0; way < WAYS; way++)
        if (!LOAD(set[way]))
            entry = &set[way];
    STORE(*entry, key >> 32 << 32 | 1);
}
