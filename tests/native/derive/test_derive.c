/* Derived frames against a shadow stack. bench/derive/shadow is the same at full length. */
#include <dlfcn.h>
#include <errno.h>

#include <stackweave/stackweave.h>

#include "tests/native/derive/patterns.h"
#include "tests/native/derive/tally.h"
#include "tests/support/test.h"

static void loading_leaves_no_trace(void **state)
{
    (void)state;
    errno = EDOM;
    assert_int_equal(swv_decoder_load(), 0);
    assert_int_equal(errno, EDOM);
    assert_null(dlerror());
    assert_null(dlsym(RTLD_DEFAULT, "ZydisDecoderInit"));
}

static void compiled_code(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer's interceptors cannot be interrupted by themselves");
    const char *paths[] = {TEST_LIB_DIR "/shapes-gcc.so", TEST_LIB_DIR "/shapes-clang.so"};
    for (size_t i = 0; i < ARRAY_LENGTH(paths); i++) {
        void (*run)(void *) = dlsym(dlopen(paths[i], RTLD_LAZY), "shapes_run");
        struct tally tally = tally_steps(run, (void *)(i + 1), (struct stepping){.limit = 12000});
        assert_int_equal(tally.steps, 12000);
        assert_int_equal(tally.wrong + tally.skipped, 0);
        /* It spends long in calls that never return, from functions that no direct call reached. */
        assert_true(tally.exact > tally.steps * 2 / 3);

        struct stepping closely = {.limit = 2000, .checks_registers = true, .checks_cache = true};
        assert_int_equal(tally_steps(run, (void *)(i + 3), closely).wrong, 0);
    }
}

/* A recursive pattern keeps its return addresses on the heap, so those calls are left out. */
static void sljit_code(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer's interceptors cannot be interrupted by themselves");
    if (!patterns_compile())
        skip_because("PCRE2 with its JIT is not installed");
    struct tally tally = tally_steps(patterns_run, NULL, (struct stepping){.limit = 12000});
    assert_int_equal(tally.steps, 12000);
    assert_int_equal(tally.wrong, 0);
    assert_true(tally.exact > tally.steps * 2 / 3);
    assert_true(tally.cut < tally.steps / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loading_leaves_no_trace),
        cmocka_unit_test(compiled_code),
        cmocka_unit_test(sljit_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
