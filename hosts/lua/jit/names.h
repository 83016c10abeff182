/* The names by which scripts know functions. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_NAMES_H
#define SWV_HOSTS_LUA_JIT_NAMES_H

#include "hosts/lua/jit/function.h"
#include "hosts/lua/jit/naming.h"

#define LJ_NAME_SIZE SWVI_NAME_SIZE

/*
 * Describes a frame as if it were interpreted. The result may point into `chunk`, which the frames
 * of a walk share, and into `text`.
 */
void swvi_lj_describe(const struct lj_naming *naming, struct lj_chunk *chunk,
                      struct swvi_name *text, swv_vm_frame *out);

#endif
