/* Names a function by its place in package.loaded, which includes the globals. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_MODULES_H
#define SWV_HOSTS_LUA_JIT_MODULES_H

#include "hosts/lua/jit/objects.h"
#include "hosts/lua/name.h"

/* Leaves the name empty if no module holds the function. */
void swvi_lj_name_in_modules(const struct lj_reader *reader, uintptr_t global,
                             const struct lj_function *function, struct swvi_name *name);

#endif
