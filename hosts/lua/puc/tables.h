/* Names a function by the table that holds it: `string.gsub`, `file:write`. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_TABLES_H
#define SWV_HOSTS_LUA_PUC_TABLES_H

#include "hosts/lua/puc/naming.h"

/*
 * Searches package.loaded, the globals and the registered metatables, and leaves the name empty if
 * the function is not there. Returns whether any C function there has the same code, since many
 * C closures may share their code and yet have different names.
 */
bool swvi_puc_name_in_tables(const struct naming *naming, struct swvi_name *name);

/* The same search for a closure, through the cache. `kin` is as for swvi_name_find. */
bool swvi_puc_find_in_tables(const struct naming *naming, uint64_t kin, struct swvi_name *name);

/* Likewise, in the tables that lie under the function on its stack, or in an upvalue there. */
bool swvi_puc_find_nearby(const struct naming *naming, uint64_t kin, struct swvi_name *name);

/* The value under a string key. The value's tag is 0 if there is none. */
struct value swvi_puc_field(const struct reader *reader, uintptr_t table, const char *key);

#endif
