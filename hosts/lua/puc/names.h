/*
 * Lua's functions are values and have no names. This tries the ways to find one in turn (text.h,
 * variables.h, tables.h), and caches what took a search. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_PUC_NAMES_H
#define SWV_HOSTS_LUA_PUC_NAMES_H

#include "hosts/lua/puc/naming.h"

struct lua_texts {
    struct swvi_name name;
    char source[128];
};

/* Sets the frame's name, source, first line and flags. The frame may point into `texts`. */
void swvi_puc_name_lua(const struct naming *naming, const struct proto *proto,
                       struct lua_texts *texts, swv_vm_frame *frame);

/* `module` holds the function, or is NULL if that is not known. The name may be left empty. */
void swvi_puc_name_c(const struct naming *naming, const swv_module *module, struct swvi_name *name);

#endif
