/* Remembers names that took a search to find. The cache never waits, and may forget. Signal-safe.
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

#endif
