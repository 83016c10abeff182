/* The module's start, stop and label, and the profile that stop returns. */
#ifndef SWV_BINDINGS_LUA_SAMPLING_H
#define SWV_BINDINGS_LUA_SAMPLING_H

#include <lua.h>

/* Adds the functions to the table on top of the Lua stack. */
void swvi_module_add_sampling(lua_State *L);

/* Turns on fault recovery if a sandbox leaves no other way to read the VM. A script cannot. */
void swvi_module_prepare_reads(void);

#endif
