/* The agent's __register_frame and its kin. A run without the agent says what a host should see. */
#include <stdio.h>
#include <string.h>

#include "tests/support/test.h"

#define HOST TEST_BIN_DIR "/frames_host"
#define PLUGIN(name) " " TEST_LIB_DIR "/libframes_" name ".so"

#define OF_ALL "info: 0 1 2\nbases: 0 1 2\ntable: 0 1 2\ninfo_table: 0 1 2\ntable_bases: 0 1 2\n"
#define AS_LIBGCC "fde: 1 2\n" OF_ALL "none:\n"
#define AS_LLVM "fde: 1\n" OF_ALL "unw_fde: 1\nunw_section: 0 1 2\nnone:\n"

static void check(const char *arguments, const char *shown, const char *described)
{
    struct run plain = run_command(60, HOST " %s", arguments);
    assert_int_equal(plain.status, 0);
    assert_contains(plain.out, shown);
    static const char *const commands[] = {"catch", "record -q -o out.swv"};
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        struct run run =
            run_command(60, STACKWEAVE_COMMAND " %s -- " HOST " %s", commands[i], arguments);
        assert_string_equal(run.err, described);
        assert_string_equal(run.out, plain.out);
        assert_int_equal(run.status, 0);
        run_free(&run);
    }
    run_free(&plain);
}

static void calls_reach_a_libgcc_that_came_with_a_plugin(void **state)
{
    (void)state;
    check("calls" PLUGIN("libgcc"), "probes: 0 0\n", AS_LIBGCC);
}

static void calls_reach_llvms_libunwind(void **state)
{
    (void)state;
    if (!WITH_LLVM_LIBUNWIND)
        skip_because("LLVM's libunwind is not installed");
    check("calls" PLUGIN("llvm"), "probes: 1 1\n", AS_LLVM);
}

static void each_plugin_keeps_its_own_unwinder(void **state)
{
    (void)state;
    check("calls" PLUGIN("mock_gcc") PLUGIN("mock_llvm") PLUGIN("libgcc"),
          "mock_llvm: __unw_add_dynamic_fde 64\n", AS_LIBGCC AS_LLVM AS_LIBGCC);
}

/* The plugin's own unwinder is libgcc, but the object that needs the plugin brings another first.
 */
static void the_order_is_that_of_the_object_that_was_opened(void **state)
{
    (void)state;
    check("calls" PLUGIN("outer"), "mock_gcc: __register_frame 64\n", AS_LIBGCC);
}

static void a_host_that_probes_still_reaches_libgcc(void **state)
{
    (void)state;
    check("", "backtrace: ", "");
}

/* A libgcc that we loaded would stand in the way of one that a later plugin brings. */
static void a_weak_import_has_only_the_unwinder_that_it_would_have_had(void **state)
{
    (void)state;
    check("calls" PLUGIN("own"), "unwinder: 0, costly: 0, libgcc: 0\n", "");
    check("calls" PLUGIN("own_with_libgcc") PLUGIN("own"),
          "unwinder: 1, costly: 0, libgcc: 1\nunwinder: 0, costly: 0, libgcc: 1\n", "");
}

static void what_we_publish_is_left_alone(void **state)
{
    (void)state;
    check("publishes" PLUGIN("libgcc"), "0\n", "published: 1\nboth: 0 1 2\nnone:\n");
}

static void threads_fork_and_exit_meanwhile(void **state)
{
    (void)state;
    struct run run = run_command(120, STACKWEAVE_COMMAND " record -q -o out.swv -- " HOST
                                                         " churn" PLUGIN("mock_gcc"));
    assert_string_equal(run.err, "failures: 0\n");
    assert_int_equal(run.status, 0);
    run_free(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_reach_a_libgcc_that_came_with_a_plugin),
        cmocka_unit_test(calls_reach_llvms_libunwind),
        cmocka_unit_test(each_plugin_keeps_its_own_unwinder),
        cmocka_unit_test(the_order_is_that_of_the_object_that_was_opened),
        cmocka_unit_test(a_host_that_probes_still_reaches_libgcc),
        cmocka_unit_test(a_weak_import_has_only_the_unwinder_that_it_would_have_had),
        cmocka_unit_test(what_we_publish_is_left_alone),
        cmocka_unit_test(threads_fork_and_exit_meanwhile)};
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
