/*
 * Remembers what a search for a name has found. The cache never waits, and may forget. Signal-safe.
 *
 * A function's address passes to another function once it is collected, and the two may differ in
 * nothing but the table that holds them. So a name that comes from the VM's heap is not kept. Its
 * trail is, and the name is read again by following it.
 */
#ifndef SWV_HOSTS_LUA_NAME_CACHE_H
#define SWV_HOSTS_LUA_NAME_CACHE_H

#include <stdbool.h>
#include <stdint.h>

#include "hosts/lua/name.h"

/*
 * Copies the name that is kept for a key, which must be a well-mixed hash. Returns false if the
 * caller should search and then put the result.
 *
 * An empty name records that a search failed. A later search may succeed, because a module enters
 * package.loaded only after its chunk has run. So the 1st, 2nd, 4th, 8th... request for an empty
 * name also returns false.
 */
bool swvi_name_get(uint64_t key, struct swvi_name *name);
void swvi_name_put(uint64_t key, const struct swvi_name *name);

/* Where a name was found. Each finder gives the fields a meaning of its own. */
struct swvi_trail {
    uint8_t length; /* 0 for no trail */
    uint8_t owner, rank, unused;
    uint16_t steps[4];
};

static inline struct swvi_trail swvi_trail_add(struct swvi_trail trail, size_t step)
{
    trail.steps[trail.length++] = (uint16_t)step;
    return trail;
}

struct swvi_finder {
    /* Sets the name and returns its trail; or leaves the name empty, and returns no trail. */
    struct swvi_trail (*search)(const void *subject, struct swvi_name *name);
    /* Sets the name if the trail still leads to the subject. The trail may be any other's. */
    bool (*follow)(const void *subject, const struct swvi_trail *trail, struct swvi_name *name);
};

/*
 * Follows the trail that is kept for `closure`, or else searches. Failures are counted under `kin`,
 * which closures that are made again and again should share. Returns whether the name was found.
 */
bool swvi_name_find(struct swvi_finder finder, const void *subject, uint64_t kin, uintptr_t closure,
                    struct swvi_name *name);

#endif
