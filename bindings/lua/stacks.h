/* The module's backtrace and traceback. */
#ifndef SWV_BINDINGS_LUA_STACKS_H
#define SWV_BINDINGS_LUA_STACKS_H

#include <lua.h>

/* Adds them to the table on top of the Lua stack. */
void swvi_module_add_stacks(lua_State *L);

#endif
