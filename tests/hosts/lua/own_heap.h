/* States whose memory a test hands out, also in a LuaJIT whose references have 32 bits. */
#ifndef SWV_TESTS_HOSTS_LUA_OWN_HEAP_H
#define SWV_TESTS_HOSTS_LUA_OWN_HEAP_H

#include <stdbool.h>
#include <sys/mman.h>

#include <lauxlib.h>
#include <lua.h>

#include "hosts/lua/jit/objects.h"
#include "tests/support/test.h"

static inline bool has_narrow_references(void)
{
    lua_State *state = luaL_newstate();
    bool is_narrow = lj_is_narrow_thread(state);
    lua_close(state);
    return is_narrow;
}

/* Memory that any VM can refer to. */
static inline char *map_heap(size_t size)
{
#ifdef MAP_32BIT
    const int low = has_narrow_references() ? MAP_32BIT : 0;
#else
    const int low = 0;
#endif
    void *heap = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | low, -1, 0);
    assert_true(heap != MAP_FAILED);
    return heap;
}

/* Such a LuaJIT has no lua_newstate, so the allocator is also given blocks that it did not make. */
static inline lua_State *new_state_with(lua_Alloc allocate)
{
    if (!has_narrow_references())
        return lua_newstate(allocate, NULL);
    lua_State *state = luaL_newstate();
    lua_setallocf(state, allocate, NULL);
    return state;
}

#endif
