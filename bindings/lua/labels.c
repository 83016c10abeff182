/*
 * A coroutine's labels are one string, packed as swv_walk_labels takes it, in a table whose keys
 * are the coroutines and are weak. The collector drops an entry before it frees the coroutine, so
 * another that gets the same address never finds it. A finalizer would come too late for that.
 *
 * The hosts read that table in the signal handler. They find it at registry[registry], since a key
 * that is hashed by its address takes no search. An insertion may move any entry, so there are two
 * equal tables, and only the spare one is ever changed.
 */
#include "bindings/lua/labels.h"

#include <errno.h>

#include "base/labels.h"
#include "bindings/lua/fields.h"

static const char spare_key[] = "stackweave.labels";

static void push_shown(lua_State *L)
{
    lua_pushvalue(L, LUA_REGISTRYINDEX);
    lua_rawget(L, LUA_REGISTRYINDEX);
}

/* Pops the table. */
static void show(lua_State *L)
{
    lua_pushvalue(L, LUA_REGISTRYINDEX);
    lua_insert(L, -2);
    lua_rawset(L, LUA_REGISTRYINDEX);
}

static void push_weak_table(lua_State *L)
{
    lua_newtable(L);
    lua_newtable(L);
    set_string(L, "__mode", "k");
    lua_setmetatable(L, -2);
}

/* A finalizer may run while the tables are made, and set a label, which makes them too. */
static void make_tables(lua_State *L)
{
    push_weak_table(L);
    push_weak_table(L);
    push_shown(L);
    bool exist = !lua_isnil(L, -1);
    lua_pop(L, exist ? 3 : 1);
    if (exist)
        return;
    lua_setfield(L, LUA_REGISTRYINDEX, spare_key);
    show(L);
    swv_task_labels_enable();
}

/* Leaves the string, or nil, on the stack. */
static const char *push_labels(lua_State *L, size_t *size)
{
    push_shown(L);
    if (lua_isnil(L, -1)) {
        make_tables(L);
    } else {
        lua_pushthread(L);
        lua_rawget(L, -2);
        lua_remove(L, -2);
    }
    *size = 0;
    return lua_isnil(L, -1) ? "" : lua_tolstring(L, -1, size);
}

/* Stores the value at that index in the spare table, and has the two tables change places. */
static void store_and_swap(lua_State *L, int index)
{
    lua_getfield(L, LUA_REGISTRYINDEX, spare_key);
    lua_pushthread(L);
    lua_pushvalue(L, index);
    lua_rawset(L, -3);
    push_shown(L);
    lua_setfield(L, LUA_REGISTRYINDEX, spare_key);
    show(L);
}

int swvi_module_set_label(lua_State *L, const char *key, const char *value)
{
    bool is_main = lua_pushthread(L);
    lua_pop(L, 1);
    if (is_main)
        return swv_label_set(key, value);

    size_t old_size;
    const char *old = push_labels(L, &old_size);
    char text[LABELS_BYTES(SWV_MAX_LABELS)];
    /* A script can reach the registry, and so the table may hold anything. */
    int size = old && swvi_labels_count(old, old_size) >= 0
                   ? swvi_labels_change(text, old, old_size, key, value)
                   : -EINVAL;
    lua_pop(L, 1);
    if (size < 0)
        return size;
    if (size)
        lua_pushlstring(L, text, (size_t)size);
    else
        lua_pushnil(L);
    store_and_swap(L, lua_gettop(L));
    store_and_swap(L, lua_gettop(L));
    lua_pop(L, 1);
    return 0;
}
