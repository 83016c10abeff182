/* A platform that is not supported fails at configure time, and is told why. */
#include "tests/support/test.h"

static void assert_refused(const char *settings, const char *reason)
{
    /* CMake folds its messages into lines. */
    struct run run = run_command(240,
                                 "rm -rf out; '" CMAKE "' -S '" SOURCE_DIR "' -B out %s 2>errors; "
                                 "status=$?; tr -s ' \\n' ' ' <errors; exit $status",
                                 settings);
    assert_int_not_equal(run.status, 0);
    assert_contains(run.out, "stackweave needs 64-bit Linux on x86-64 or aarch64");
    assert_contains(run.out, reason);
    run_free(&run);
}

static void another_processor(void **state)
{
    (void)state;
    assert_refused("-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64_be",
                   "the processor is aarch64_be");
}

static void another_system(void **state)
{
    (void)state;
    assert_refused("-DCMAKE_SYSTEM_NAME=FreeBSD -DCMAKE_SYSTEM_PROCESSOR=amd64",
                   "the system is FreeBSD");
}

static void small_pointers(void **state)
{
    (void)state;
    if (ON_AARCH64)
        skip_because("the compiler has no -m32");
    assert_refused("-DCMAKE_C_FLAGS=-m32 -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
                   "pointers have 4 bytes");
}

static void an_old_c_library(void **state)
{
    (void)state;
    write_file("dlfcn.h", "", 0);
    assert_refused("-DCMAKE_C_FLAGS=-I$PWD", "this C library has no _dl_find_object");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_processor),
        cmocka_unit_test(another_system),
        cmocka_unit_test(small_pointers),
        cmocka_unit_test(an_old_c_library),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
