/* A Lua module with bugs. */
#include <lua.h>

#include "tests/support/test.h"

static int *volatile nowhere = (int *)0x10;

REAL_FRAME static int poke(lua_State *lua)
{
    *nowhere = lua_gettop(lua);
    return 0;
}

REAL_FRAME static int descend(lua_State *lua)
{
    return nowhere ? descend(lua) : 0;
}

int luaopen_buggy(lua_State *lua);

int luaopen_buggy(lua_State *lua)
{
    lua_createtable(lua, 0, 2);
    lua_pushcclosure(lua, poke, 0);
    lua_setfield(lua, -2, "poke");
    lua_pushcclosure(lua, descend, 0);
    lua_setfield(lua, -2, "descend");
    return 1;
}
