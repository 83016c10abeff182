/* Learns about a Lua's heap by spying on the allocator of a private state. */
#include "hosts/lua/heap.h"

#include <string.h>

#include <stackweave/unwind.h>

#include "base/util.h"

#define MOST_FRAMES 24
#define THREAD_BYTES 96 /* of a lua_State, in which its pointer to its stack lies */

void (*_Atomic swvi_lj_on_global_state)(uintptr_t global);

typedef struct lua_State lua_State;

struct api {
    lua_State *(*luaL_newstate)(void);
    lua_allocator *(*lua_getallocf)(lua_State *, void **);
    void (*lua_setallocf)(lua_State *, lua_allocator *, void *);
    int (*lua_checkstack)(lua_State *, int);
    void (*lua_close)(lua_State *);
};

struct spy {
    struct api api;
    const struct swvi_binary *binary;
    struct swvi_heap_facts *heap;
    struct lua_heap_facts *facts; /* its words */
    lua_State *state;
    lua_allocator *allocator;
    void *user;
    void *stack; /* the block that was last resized */
};

static void close_state(struct spy *spy);

/* The closer is the function that returns to close_state. */
static void note_closer(const struct spy *spy)
{
    void *pcs[MOST_FRAMES];
    uintptr_t start;
    size_t length;
    int count = swv_backtrace(pcs, MOST_FRAMES);
    if (swv_function_range((uintptr_t)close_state, &start, &length) < 0)
        return;
    for (int i = 1; i < count; i++) {
        const char *callee = (const char *)pcs[i - 1] - 1;
        if ((uintptr_t)pcs[i] - start < length && swvi_binary_holds(spy->binary, callee, 1))
            swvi_heap_add_closer(spy->heap, spy->binary, (uintptr_t)callee);
    }
}

static void *note_resize(void *user, void *block, size_t old_size, size_t size)
{
    struct spy *spy = user;
    void *result = spy->allocator(spy->user, block, old_size, size);
    if (block && size)
        spy->stack = result;
    return result;
}

/* One free is enough. LuaJIT unmaps its arena only if the allocator is its own again by the end. */
static void *note_close(void *user, void *block, size_t old_size, size_t size)
{
    struct spy *spy = user;
    if (block && !size) {
        note_closer(spy);
        spy->api.lua_setallocf(spy->state, spy->allocator, spy->user);
    }
    return spy->allocator(spy->user, block, old_size, size);
}

static NOINLINE void close_state(struct spy *spy)
{
    spy->api.lua_setallocf(spy->state, note_close, spy);
    spy->api.lua_close(spy->state);
    swvi_heap_add_closer(spy->heap, spy->binary, (uintptr_t)spy->api.lua_close);
}

static bool open_state(struct spy *spy)
{
#define FIND(name) (spy->api.name = (__typeof__(spy->api.name))swvi_binary_find(spy->binary, #name))
    if (!FIND(luaL_newstate) || !FIND(lua_getallocf) || !FIND(lua_setallocf) ||
        !FIND(lua_checkstack) || !FIND(lua_close) || !(spy->state = spy->api.luaL_newstate()))
        return false;
    spy->allocator = spy->api.lua_getallocf(spy->state, &spy->user);
    spy->facts->uses_malloc = !spy->user;
    return true;
}

void swvi_lua_learn_heap(const struct swvi_binary *binary, struct swvi_heap_facts *facts)
{
    struct spy spy = {.binary = binary, .heap = facts, .facts = (struct lua_heap_facts *)facts};
    if (open_state(&spy))
        close_state(&spy);
}

static void find_fields(struct spy *spy)
{
    uintptr_t arena = (uintptr_t)spy->user & -LJ_HEAD_BYTES, state = (uintptr_t)spy->state;
    if (state - arena > LJ_HEAD_BYTES - THREAD_BYTES)
        return;
    const uintptr_t pair[] = {(uintptr_t)spy->allocator, (uintptr_t)spy->user};
    const char *field = memmem(spy->state, arena + LJ_HEAD_BYTES - state, pair, sizeof pair);

    spy->api.lua_setallocf(spy->state, note_resize, spy);
    spy->api.lua_checkstack(spy->state, 1000);
    /* Only the low half is compared, since some builds keep no more of a pointer. */
    const uint32_t *words = (const uint32_t *)spy->state, *word = words;
    while (word < words + THREAD_BYTES / sizeof *word && *word != (uint32_t)(uintptr_t)spy->stack)
        word++;
    if (!field || !spy->stack || word == words + THREAD_BYTES / sizeof *word)
        return;
    spy->facts->allocator = (uintptr_t)spy->allocator - spy->binary->module.bias;
    spy->facts->user = (uint32_t)((uintptr_t)spy->user - arena);
    spy->facts->allocator_field = (uint32_t)((uintptr_t)field - arena);
    spy->facts->stack_field = (uint32_t)((uintptr_t)word - arena);
}

void swvi_lj_learn_heap(const struct swvi_binary *binary, struct swvi_heap_facts *facts)
{
    struct spy spy = {.binary = binary, .heap = facts, .facts = (struct lua_heap_facts *)facts};
    if (!open_state(&spy))
        return;
    find_fields(&spy);
    close_state(&spy);
}
