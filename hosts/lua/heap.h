/* What calibration learns about the heap of either Lua. */
#ifndef SWV_HOSTS_LUA_HEAP_H
#define SWV_HOSTS_LUA_HEAP_H

#include "hosts/heap.h"

/* LuaJIT's allocator maps this much at first. Its first state is within the first LJ_HEAD bytes. */
#define LJ_FIRST_ARENA_BYTES ((size_t)128 << 10)
#define LJ_HEAD_BYTES ((uintptr_t)4096)

typedef void *lua_allocator(void *user, void *block, size_t old_size, size_t size);

struct __attribute__((may_alias)) lua_heap_facts {
    /* LuaJIT's own allocator. It is 0 in PUC Lua, and in a LuaJIT that was built to use malloc. */
    uint64_t allocator;
    /* These count from the start of an arena. */
    uint32_t user;            /* where the allocator's first argument points */
    uint32_t allocator_field; /* the global state's pointer to it, which that argument follows */
    uint32_t stack_field;     /* the main thread's pointer to its stack */
    bool uses_malloc;
};

_Static_assert(sizeof(struct lua_heap_facts) <= offsetof(struct swvi_heap_facts, closers),
               "they must fit");

/* If set, LuaJIT's walk tells it of each global state that it finds running on the thread. */
extern void (*_Atomic swvi_lj_on_global_state)(uintptr_t global);

#endif
