/*
 * hosts/lua/labels.h says how the labels are kept. An insertion may move any entry of a table, and
 * a sample may come meanwhile. So there are two equal tables, and only the spare one is changed.
 */
#include "bindings/lua/labels.h"

#include <stdatomic.h>
#include <string.h>

#include "base/labels.h"
#include "bindings/lua/fields.h"
#include "hosts/lua/labels.h"

static const char spare_key[] = "stackweave.labels";

static atomic_bool has_luajit;

void swvi_module_note_vm(const char *name)
{
    if (strstr(name, "LuaJIT"))
        has_luajit = true;
}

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

/* The labels in an entry, unless they are void. */
static const char *labels_in(const char *entry, uintptr_t origin, size_t *size)
{
    uintptr_t first_origin;
    if (entry && *size > ORIGIN_BYTES) {
        memcpy(&first_origin, entry, ORIGIN_BYTES);
        *size -= ORIGIN_BYTES;
        if ((!first_origin || first_origin == origin) &&
            swvi_labels_count(entry + ORIGIN_BYTES, *size) > 0)
            return entry + ORIGIN_BYTES;
    }
    *size = 0;
    return "";
}

/* Pushes the coroutine's entry, or nil. */
static void push_entry(lua_State *L)
{
    push_shown(L);
    if (lua_isnil(L, -1)) {
        make_tables(L);
    } else {
        lua_pushthread(L);
        lua_rawget(L, -2);
        lua_remove(L, -2);
    }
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

    struct {
        uintptr_t origin;
        char text[LABELS_BYTES(SWV_MAX_LABELS)];
    } entry;
    entry.origin = LUA_VERSION_NUM == 501 && has_luajit ? swvi_lj_origin(L) : 0;
    size_t old_size;
    push_entry(L);
    const char *old = labels_in(lua_tolstring(L, -1, &old_size), entry.origin, &old_size);
    int size = swvi_labels_change(entry.text, old, old_size, key, value);
    lua_pop(L, 1);
    if (size < 0)
        return size;
    if (size)
        lua_pushlstring(L, (const char *)&entry, ORIGIN_BYTES + (size_t)size);
    else
        lua_pushnil(L);
    store_and_swap(L, lua_gettop(L));
    store_and_swap(L, lua_gettop(L));
    lua_pop(L, 1);
    return 0;
}
