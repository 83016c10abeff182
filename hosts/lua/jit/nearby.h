/* Names a stripped function by a table that is within reach of its frame. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_NEARBY_H
#define SWV_HOSTS_LUA_JIT_NEARBY_H

#include "hosts/lua/jit/chain.h"
#include "hosts/lua/name.h"

/*
 * Looks for the frame's closure in the tables that lie under it on its stack, or in an upvalue of a
 * function there. `kin` is as for swvi_name_find.
 */
bool swvi_lj_name_nearby(const struct lj_reader *reader, const struct lj_frame *frame, uint64_t kin,
                         struct swvi_name *name);

#endif
