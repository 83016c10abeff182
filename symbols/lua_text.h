/* The function definitions in a Lua script's text. Any bytes may be given. */
#ifndef SWV_SYMBOLS_LUA_TEXT_H
#define SWV_SYMBOLS_LUA_TEXT_H

#include "symbols/pool.h"

struct definition {
    uint64_t first_line; /* as Lua counts it */
    int32_t last_line;
    const char *name; /* interned; NULL if it has none */
};

typedef VECTOR(struct definition) definition_list;

/* Appends them in the order of their lines. A NUL must follow the text. */
void swvi_lua_definitions(struct pool *pool, const char *text, size_t size, definition_list *found);

#endif
