/* Remembers names that took a search to find. It never waits, and may forget. Signal-safe. */
#ifndef SWV_HOSTS_LUA_NAME_CACHE_H
#define SWV_HOSTS_LUA_NAME_CACHE_H

#include <stdbool.h>
#include <stdint.h>

struct swvi_name {
    char text[64];
};

/*
 * Copies the name that is kept for a key, which must be a well-mixed hash. Returns false if the
 * caller should search and then put the result. An empty name says that a search failed, and is
 * sent back for another ever more rarely: a module is often named only after it has run.
 */
bool swvi_name_get(uint64_t key, struct swvi_name *name);
void swvi_name_put(uint64_t key, const struct swvi_name *name);

#endif
