/* Names a function by its place in package.loaded, which includes the globals. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_MODULES_H
#define SWV_HOSTS_LUA_JIT_MODULES_H

#include "hosts/lua/jit/naming.h"

/*
 * Returns the name, which may lie in `text`, or NULL if no module holds the frame's closure.
 * Failures are counted under `kin`, which closures that are made again and again should share.
 */
const char *swvi_lj_name_in_modules(const struct lj_naming *naming, uint64_t kin,
                                    struct swvi_name *text);

#endif
