/*
 * Walks of many different stacks, which share frames and so follow, fork and overwrite each other's
 * trails. Each function of a stack notes its own return address, and a walk must give just those.
 */
#include <dlfcn.h>
#include <pthread.h>

#include "native/trail.h"
#include "tests/native/frames.h"

#define MAX_LEVELS 40
#define STACKS 64

typedef int level_fn(void);
typedef int plugin_fn(level_fn *callback);

static plugin_fn *plugins[2];
static level_fn *const levels[4];

static __thread struct {
    uint64_t choices;
    int depth, levels_left;
    void *returns[2 * MAX_LEVELS + 2]; /* outermost first; NULL for one that a plugin holds */
    size_t wrong;
} stack;

static REAL_FRAME int check(void)
{
    void *pcs[MAX_FRAMES];
    swv_native_frame frames[MAX_FRAMES];
    stack.returns[stack.depth++] = __builtin_return_address(0);
    int count = swv_backtrace(pcs, MAX_FRAMES);
    if (swv_unwind(NULL, frames, MAX_FRAMES) != count || count <= stack.depth ||
        frames[count - 1].end != SWV_END_ROOT)
        return (int)++stack.wrong;
    for (int i = 1; i <= stack.depth; i++) {
        void *expected = stack.returns[stack.depth - i];
        stack.wrong += (expected && pcs[i] != expected) || frames[i].pc != (uintptr_t)pcs[i];
    }
    return 0;
}

static ALWAYS_INLINE int go_on(void)
{
    uint64_t choice = stack.choices = swvi_hash(stack.choices, 1);
    level_fn *next = stack.levels_left-- ? levels[choice % ARRAY_LENGTH(levels)] : check;
    if (choice >> 8 & 3)
        return next();
    stack.returns[stack.depth++] = NULL;
    return plugins[choice >> 10 & 1](next);
}

#define LEVEL(name, size)                                           \
    static REAL_FRAME int name(void)                                \
    {                                                               \
        volatile char bytes[size];                                  \
        bytes[0] = 0;                                               \
        stack.returns[stack.depth++] = __builtin_return_address(0); \
        return go_on() + bytes[0];                                  \
    }

LEVEL(small, 8)
LEVEL(medium, 72)
LEVEL(large, 600)
LEVEL(too_large_for_the_narrow_cache, 9000)

static level_fn *const levels[] = {small, medium, large, too_large_for_the_narrow_cache};

static void walk_stack(uint64_t seed)
{
    stack.choices = seed;
    stack.depth = 0;
    stack.levels_left = (int)(swvi_hash(seed, 2) % MAX_LEVELS);
    small();
}

/* Known stacks take turns with enough new ones to overwrite every trail several times. */
static void *walk_stacks(void *wrong)
{
    for (uint64_t i = 0; i < TRAIL_ENTRIES / 4; i++)
        walk_stack(i % 2 ? i / 2 % STACKS : STACKS + i);
    *(size_t *)wrong = stack.wrong;
    return NULL;
}

static void every_stack_is_its_own(void **state)
{
    (void)state;
    size_t wrong;
    walk_stacks(&wrong);
    assert_int_equal(wrong, 0);

    swv_counters before = {.size = sizeof before}, after = before;
    swv_counters_get(&before);
    for (uint64_t seed = 0; seed < STACKS; seed++)
        walk_stack(seed);
    swv_counters_get(&after);
    /* Only the two calls that lead here are new. */
    assert_in_range(after.cache_misses - before.cache_misses, 0, 2);
}

static void threads_may_share_trails(void **state)
{
    (void)state;
    pthread_t threads[TRAIL_SETS + 4];
    size_t wrong[ARRAY_LENGTH(threads)];
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, walk_stacks, &wrong[i]), 0);
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(wrong[i], 0);
    }
}

static int load_plugins(void **state)
{
    (void)state;
    static const char *const paths[] = {TEST_LIB_DIR "/libplugin-24-sha1.so",
                                        TEST_LIB_DIR "/libplugin-88-sha1.so"};
    for (size_t i = 0; i < ARRAY_LENGTH(paths); i++)
        plugins[i] = (plugin_fn *)dlsym(dlopen(paths[i], RTLD_NOW), "plugin_call");
    return plugins[0] && plugins[1] ? 0 : -1;
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_stack_is_its_own),
                                       cmocka_unit_test(threads_may_share_trails)};
    return cmocka_run_group_tests(tests, load_plugins, NULL);
}
