#include "tests/emulated/work.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/budget.h"
#include "tests/support/test.h"

static volatile int sink;
static void (*last_function)(long ms);
static long last_ms;

REAL_FRAME int leaf(int value)
{
    return value * 3 % 1000 + sink;
}

REAL_FRAME void spin(long ms)
{
    FOR_CPU_MS((double)ms)
    for (int i = 0; i < 10000; i++)
        leaf(i);
}

REAL_FRAME void light(long ms)
{
    spin(ms);
}

REAL_FRAME void heavy(long ms)
{
    spin(ms);
}

static REAL_FRAME int from_lua(lua_State *lua)
{
    (void)lua;
    last_function(last_ms);
    return 0;
}

REAL_FRAME void through_lua(void (*last)(long ms), long ms)
{
    static const char script[] = "local function callback()\n from_lua()\n end\n"
                                 "local function outer()\n string.gsub('x', 'x', callback)\n end\n"
                                 "outer()\n";
    last_function = last;
    last_ms = ms;
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    lua_register(lua, "from_lua", from_lua);
    if (luaL_loadbuffer(lua, script, strlen(script), "=work") || lua_pcall(lua, 0, 0, 0))
        abort();
    lua_close(lua);
}
