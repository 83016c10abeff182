/* Names a stripped function by a table that is within reach of its frame. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_NEARBY_H
#define SWV_HOSTS_LUA_JIT_NEARBY_H

#include "hosts/lua/jit/naming.h"

/*
 * Looks for the frame's closure in the tables that lie under it on its stack, or in an upvalue of a
 * function there. Otherwise as swvi_lj_name_in_modules.
 */
const char *swvi_lj_name_nearby(const struct lj_naming *naming, uint64_t kin,
                                struct swvi_name *text);

#endif
