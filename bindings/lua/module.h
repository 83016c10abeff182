/* The parts of the Lua module. They use only what Lua 5.1 to 5.5 have in common. */
#ifndef SWV_BINDINGS_LUA_MODULE_H
#define SWV_BINDINGS_LUA_MODULE_H

#include <lauxlib.h>
#include <lua.h>

__attribute__((visibility("default"))) int luaopen_stackweave(lua_State *L);

/* Each adds its functions to the table on top of the stack. */
void swvi_module_add_stacks(lua_State *L);
void swvi_module_add_sampling(lua_State *L);

static inline void set_function(lua_State *L, const char *key, lua_CFunction function)
{
    lua_pushcfunction(L, function);
    lua_setfield(L, -2, key);
}

/* NULL leaves the field nil. */
static inline void set_string(lua_State *L, const char *key, const char *value)
{
    lua_pushstring(L, value);
    lua_setfield(L, -2, key);
}

#endif
