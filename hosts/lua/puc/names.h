/*
 * Lua's functions are values and have no names. This tries the ways to find one in turn (text.h,
 * variables.h, tables.h). Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_PUC_NAMES_H
#define SWV_HOSTS_LUA_PUC_NAMES_H

#include "hosts/lua/puc/function.h"

/*
 * For a frame that swvi_puc_describe_function has left without a name. A function that was
 * tail-called is not the one that its parent's code names. The frame may point into `found`.
 */
void swvi_puc_name_lua(const struct naming *naming, const struct position *position,
                       enum swvi_chunk_kind kind, struct found_name *found, swv_vm_frame *frame);

/* Sets the frame of `found`, whose name may be NULL. */
void swvi_puc_name_c(const struct naming *naming, struct found_name *found);

#endif
