/*
 * Lua functions have no names, and a call site gives only that of a variable. The line that
 * defines one usually says what people call it: M.parse, obj:method.
 */
#ifndef SWV_SYMBOLS_LUA_NAMES_H
#define SWV_SYMBOLS_LUA_NAMES_H

#include "symbols/process.h"

/* `source` must be interned, and so is the result. NULL if the file proves no name. */
const char *swvi_lua_name(struct swvi_process *process, const char *source, int32_t first_line);

#endif
