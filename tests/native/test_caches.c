/* No cache may change an answer, whatever stacks and libraries came before. */
#include <dlfcn.h>
#include <stdio.h>

#include "tests/native/details.h"

typedef int plugin_fn(int (*callback)(void));

static plugin_fn *plugin_call;
static int levels_left;
static void (*at_the_bottom)(const ucontext_t *context);

static void *load_plugin(int frame_size, const char *build_id)
{
    char path[4096];
    snprintf(path, sizeof path, TEST_LIB_DIR "/libplugin-%d-%s.so", frame_size, build_id);
    void *library = dlopen(path, RTLD_NOW);
    assert_non_null(library);
    plugin_call = (plugin_fn *)dlsym(library, "plugin_call");
    return library;
}

static void pass_context(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    at_the_bottom(context);
}

/* The stack goes into the library and out again at each level. */
static REAL_FRAME int descend(void)
{
    volatile int result = levels_left-- ? plugin_call(descend) : raise(SIGUSR1);
    return result;
}

static void run_under(int levels, void (*check)(const ucontext_t *context))
{
    levels_left = levels;
    at_the_bottom = check;
    handle(SIGUSR1, pass_context, 0);
    descend();
}

static size_t disagreements;

static void try_every_size(const ucontext_t *context)
{
    for (size_t size = SWV_CAPTURE_BYTES(1); size < SWV_CAPTURE_BYTES(24); size += 8)
        disagreements += !caches_change_nothing(context, size);
}

static void a_full_buffer_cuts_both_at_the_same_frame(void **state)
{
    (void)state;
    void *library = load_plugin(24, "sha1");
    disagreements = 0;
    run_under(6, try_every_size);
    assert_int_equal(disagreements, 0);
    dlclose(library);
}

static struct frames seen;

static void try_every_way(const ucontext_t *context)
{
    disagreements += !walk_every_way(context, &seen) || !caches_change_nothing(context, SIZE_MAX);
}

static void a_library_never_gets_the_rules_of_the_one_it_replaced(void **state)
{
    (void)state;
    size_t replaced = 0;
    disagreements = 0;
    for (unsigned round = 0; round < 16; round++) {
        plugin_fn *before = plugin_call;
        void *library = load_plugin(round % 2 ? 88 : 24, round / 2 % 2 ? "none" : "sha1");
        replaced += plugin_call == before;
        run_under(3, try_every_way);
        assert_int_equal(end_of(&seen), SWV_END_ROOT);
        dlclose(library);
    }
    assert_int_equal(disagreements, 0);
    if (!replaced)
        skip_because("the loader gave each library another address");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_buffer_cuts_both_at_the_same_frame),
        cmocka_unit_test(a_library_never_gets_the_rules_of_the_one_it_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
