/* A Lua that is loaded after the start, and runs app.lua. */
#include <dlfcn.h>

#include "tests/runtime/crash/victim/victim.h"

#define LUA(name, result, ...) ((result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, name))

static void *load(const char *library)
{
    CHECK(dlopen(library, RTLD_NOW | RTLD_GLOBAL));
#ifdef EMBEDDED
    CHECK(swv_lua_attach(NULL) == 1);
#endif
    void *lua = LUA("luaL_newstate", void *, void)();
    LUA("luaL_openlibs", void, void *)(lua);
    LUA("luaL_loadstring", int, void *, const char *)(lua, "arg = {'poke'} dofile 'app.lua'");
    return lua;
}

static void late_lua(void)
{
    void *lua = load("liblua5.4.so.0");
    LUA("lua_callk", void, void *, int, int, intptr_t, void *)(lua, 0, 0, 0, NULL);
}

static void late_luajit(void)
{
    void *lua = load("libluajit-5.1.so.2");
    LUA("lua_call", void, void *, int, int)(lua, 0, 0);
}

SCENES(NAMED(late_lua), NAMED(late_luajit))
