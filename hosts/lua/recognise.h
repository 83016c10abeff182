/* Telling the two Luas apart. LuaJIT has all of Lua 5.1's API. */
#ifndef SWV_HOSTS_LUA_RECOGNISE_H
#define SWV_HOSTS_LUA_RECOGNISE_H

#include "hosts/host.h"

#define LUA_LANDMARK "lua_newstate"
#define LUA_IF_REFUSED                                                                             \
    "If this Lua is a shared library, put a stock build of its version first in LD_LIBRARY_PATH. " \
    "Otherwise only a stock Lua 5.1 to 5.5 or LuaJIT shows the script's frames."

bool swvi_is_puc_lua(const struct swvi_binary *binary);
bool swvi_is_luajit(const struct swvi_binary *binary);

/* Either of them, by the texts of its errors: "Lua", "LuaJIT" or NULL. */
const char *swvi_suspect_lua(const struct swvi_binary *binary);

#endif
