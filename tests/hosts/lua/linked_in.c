/*
 * A shipped program, or with -DLIBRARY a library, that has a Lua linked in. With an argument it
 * crashes in the script. With -DATTACHES it attaches its Lua itself.
 */
#include <stdlib.h>

#include <lauxlib.h>
#include <lualib.h>

#ifdef ATTACHES
#include <stackweave/lua.h>
#endif

static const char script[] = "local function slow()\n"
                             "  local finish, sum = os.clock() + 0.3, 0\n"
                             "  while os.clock() < finish do\n"
                             "    for i = 1, 1e5 do sum = sum + i % 7 end\n"
                             "  end\n"
                             "  if crash then crash() end\n"
                             "end\n"
                             "slow()";

static int crash(lua_State *state)
{
    (void)state;
    abort();
}

__attribute__((visibility("default"))) int run_script(int crashes);

int run_script(int crashes)
{
#ifdef ATTACHES
    if (SWV_LUA_ATTACH(NULL) < 0)
        return 1;
#endif
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    if (crashes)
        lua_register(state, "crash", crash);
    return luaL_dostring(state, script);
}

#ifdef LIBRARY
/* Debian's static Lua is compiled for programs, and cannot reach these in another module. */
#pragma GCC visibility push(hidden)
void *no_input __asm__("stdin"), *no_output __asm__("stdout"), *no_errors __asm__("stderr");
#pragma GCC visibility pop
#else
int main(int argc, char **argv)
{
    (void)argv;
    return run_script(argc > 1);
}
#endif
