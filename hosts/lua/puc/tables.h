/* Names a function by the table that holds it: `string.gsub`, `file:write`. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_TABLES_H
#define SWV_HOSTS_LUA_PUC_TABLES_H

#include "hosts/lua/puc/naming.h"

/*
 * Searches package.loaded, the globals and the registered metatables. Failures are counted under
 * `kin`, a well-mixed hash that closures which are made again and again should share.
 */
bool swvi_puc_find_in_tables(const struct naming *naming, uint64_t kin, struct found_name *found);

/* Likewise, in the tables that lie under the function on its stack, or in an upvalue there. */
bool swvi_puc_find_nearby(const struct naming *naming, uint64_t kin, struct found_name *found);

/* The value under a string key. The value's tag is 0 if there is none. */
struct value swvi_puc_field(const struct reader *reader, uintptr_t table, const char *key);

#endif
