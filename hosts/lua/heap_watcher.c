/*
 * Watches the heap of either Lua. PUC Lua calls realloc, and so needs no hook. LuaJIT has an arena
 * for each state, and we replace the state's pointer to its allocator. The allocator's argument
 * stays, so a thread may read the two at any moment.
 *
 * A state is found as it is made: its arena is mapped, and soon afterwards LuaJIT calls strlen to
 * make its first strings. One that is older than our hooks is found by a capture of its frames.
 */
#include "hosts/heap_watcher.h"

#include <string.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "hosts/lua/heap.h"

const struct swvi_heap_watcher swvi_puc_heap_watcher = {.frees_late = true, .uses_realloc = true};

/* A stack begins with more than 40 slots of 8 bytes, and never shrinks below that. */
#define LEAST_STACK_BYTES 256

/* A loaded build of LuaJIT. Each needs a hook of its own, since the argument is not ours. */
static struct build {
    lua_allocator *allocator;
    uintptr_t user, allocator_field;
    uintptr_t user_to_stack;
    atomic_bool is_ready;
} builds[4];

static _Atomic size_t build_count;

static lua_allocator **allocator_field(const struct build *build, void *user)
{
    return (lua_allocator **)((uintptr_t)user - build->user + build->allocator_field);
}

static ALWAYS_INLINE bool is_main_stack(const struct build *build, void *user, void *block)
{
    return *(const uint32_t *)((uintptr_t)user + build->user_to_stack) ==
           (uint32_t)(uintptr_t)block;
}

static lua_allocator *hook_of(const struct build *build);

/*
 * The main thread's stack is about the last thing that lua_close frees. It then unmaps the arena,
 * but only if the allocator is its own.
 */
static void before_free(const struct build *build, void *user, void *block)
{
    swvi_block_freed(block);
    lua_allocator **field = allocator_field(build, user);
    if (is_main_stack(build, user, block) && *field == hook_of(build))
        *field = build->allocator;
}

static SLOW_PATH void *allocate_slowly(void *user, void *block, size_t old_size, size_t size,
                                       const struct build *build, bool has_passed)
{
    if (!size) {
        before_free(build, user, block);
        return build->allocator(user, block, old_size, size);
    }
    struct swvi_resize resize =
        swvi_resize_begin(block, size, has_passed, (uintptr_t)build->allocator);
    void *result = build->allocator(user, block, old_size, size);
    swvi_resize_end(&resize, result);
    return result;
}

/* A free counts no bytes, and a new block's NULL is seldom taken for a sample, so all share a path.
 */
static ALWAYS_INLINE void *allocate(void *user, void *block, size_t old_size, size_t size,
                                    const struct build *build)
{
    if (!swvi_bytes_pass(size))
        return allocate_slowly(user, block, old_size, size, build, false);
    if (swvi_may_be_sampled(block) ||
        (UNLIKELY(old_size >= LEAST_STACK_BYTES) && UNLIKELY(is_main_stack(build, user, block))))
        return allocate_slowly(user, block, old_size, size, build, true);
    return build->allocator(user, block, old_size, size);
}

#define DEFINE_HOOK(n)                                                                \
    static HOOK void *hook_##n(void *user, void *block, size_t old_size, size_t size) \
    {                                                                                 \
        return allocate(user, block, old_size, size, &builds[n]);                     \
    }
DEFINE_HOOK(0)
DEFINE_HOOK(1)
DEFINE_HOOK(2)
DEFINE_HOOK(3)

static lua_allocator *hook_of(const struct build *build)
{
    static lua_allocator *const hooks[ARRAY_LENGTH(builds)] = {hook_0, hook_1, hook_2, hook_3};
    return hooks[build - builds];
}

/* A state whose allocator the program has replaced is left alone. */
static void hook_state(uintptr_t within_head)
{
    uintptr_t arena = within_head & -LJ_HEAD_BYTES;
    for (const struct build *build = builds; build < builds + ARRAY_LENGTH(builds); build++) {
        uintptr_t *field = (uintptr_t *)(arena + build->allocator_field);
        if (build->is_ready && field[0] == (uintptr_t)build->allocator &&
            field[1] == arena + build->user)
            field[0] = (uintptr_t)hook_of(build);
    }
}

static bool hook(const struct swvi_heap *heap)
{
    const struct lua_heap_facts *facts = (const struct lua_heap_facts *)&heap->facts;
    if (!facts->allocator || facts->stack_field >= LJ_HEAD_BYTES ||
        facts->allocator_field > LJ_HEAD_BYTES - 2 * sizeof(void *))
        return facts->uses_malloc;
    lua_allocator *allocator = (lua_allocator *)(heap->bias + facts->allocator);
    for (size_t i = 0; i < ARRAY_LENGTH(builds); i++)
        if (builds[i].is_ready && builds[i].allocator == allocator)
            return true;
    size_t index = build_count++;
    if (index >= ARRAY_LENGTH(builds))
        return false;
    builds[index].allocator = allocator;
    builds[index].user = facts->user;
    builds[index].allocator_field = facts->allocator_field;
    builds[index].user_to_stack = (uintptr_t)facts->stack_field - facts->user;
    builds[index].is_ready = true;
    swvi_lj_on_global_state = hook_state;
    return true;
}

/* What the thread has just mapped, if that may be a new arena; or 0. */
static SIGNAL_SAFE_TLS uintptr_t new_arena;

static void *on_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *memory = mmap(address, size, protection, flags, fd, offset);
    if (size == LJ_FIRST_ARENA_BYTES && flags & MAP_ANONYMOUS && protection & PROT_WRITE &&
        memory != MAP_FAILED)
        new_arena = (uintptr_t)memory;
    return memory;
}

/* If it was no new arena, it may have been unmapped by now, so the test must be a checked read. */
static NOINLINE size_t hook_new_arena(const char *text)
{
    uintptr_t arena = new_arena, allocator;
    new_arena = 0;
    for (const struct build *build = builds; build < builds + ARRAY_LENGTH(builds); build++)
        if (build->is_ready &&
            swvi_read_wild(&(struct swvi_memory){0}, &allocator, arena + build->allocator_field,
                           sizeof allocator) &&
            allocator == (uintptr_t)build->allocator)
            hook_state(arena);
    return strlen(text);
}

static size_t on_strlen(const char *text)
{
    return UNLIKELY(new_arena) ? hook_new_arena(text) : strlen(text);
}

static const struct swvi_import imports[] = {
    {"mmap", (void (*)(void))on_mmap, (void (*)(void))mmap},
    {"mmap64", (void (*)(void))on_mmap, (void (*)(void))mmap64},
    {"strlen", (void (*)(void))on_strlen, (void (*)(void))strlen},
    {0}};

const struct swvi_heap_watcher swvi_lj_heap_watcher = {
    .hook = hook, .hooks_anywhere = true, .imports = imports, .frees_late = true};
