/* Names a function by its place in package.loaded, which includes the globals. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_MODULES_H
#define SWV_HOSTS_LUA_JIT_MODULES_H

#include "hosts/lua/jit/chain.h"
#include "hosts/lua/name.h"

/* Returns false if no module holds the frame's closure. `kin` is as for swvi_name_find. */
bool swvi_lj_name_in_modules(const struct lj_reader *reader, uintptr_t global,
                             const struct lj_frame *frame, uint64_t kin, struct swvi_name *name);

#endif
