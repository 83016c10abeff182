/* Sets fields of the table on top of the Lua stack. */
#ifndef SWV_BINDINGS_LUA_FIELDS_H
#define SWV_BINDINGS_LUA_FIELDS_H

#include <lua.h>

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
