/* One registry a process, however many copies of the core it holds. This program has none. */
#include <dlfcn.h>
#include <errno.h>

#include "tests/support/test.h"

static int register_through(void *library, const void *start)
{
    void *code;
    assert_non_null(library);
    return ((int (*)(const void *, void **))dlsym(library, "copy_register"))(start, &code);
}

static void copies_share_the_first_ones_registry_even_after_it_is_closed(void **state)
{
    (void)state;
    static char code[64];
    void *first = dlopen(TEST_LIB_DIR "/libcore-copy-1.so", RTLD_NOW | RTLD_LOCAL);
    void *second = dlopen(TEST_LIB_DIR "/libcore-copy-2.so", RTLD_NOW | RTLD_LOCAL);
    assert_int_equal(register_through(first, code), 0);
    assert_int_equal(register_through(second, code), -EEXIST);
    assert_int_equal(register_through(second, code + 16), 0);
    assert_int_equal(register_through(first, code + 16), -EEXIST);
    assert_int_equal(dlclose(first), 0);
    assert_int_equal(register_through(second, code), -EEXIST);
    assert_int_equal(dlclose(second), 0);
    second = dlopen(TEST_LIB_DIR "/libcore-copy-2.so", RTLD_NOW | RTLD_LOCAL);
    assert_int_equal(register_through(second, code + 16), -EEXIST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_share_the_first_ones_registry_even_after_it_is_closed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
