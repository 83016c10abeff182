/*
 * The function definitions in a Lua script's text. Lua's functions have no names, and a call site
 * gives only that of a variable. The line that defines a function usually says what people call
 * it: M.parse, obj:method.
 */
#ifndef SWV_HOSTS_LUA_DEFINITIONS_H
#define SWV_HOSTS_LUA_DEFINITIONS_H

#include "hosts/host.h"

/* Both Luas' swvi_naming.list_functions. */
int swvi_lua_list_functions(const char *text, size_t size, swvi_script_function_fn *each,
                            void *user);

#endif
