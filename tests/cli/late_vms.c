/* VMs that come by dlopen under `record` and `catch`. The scenarios are those of late_host.c. */
#include <signal.h>

#include "tests/support/profiles.h"

#define UNREAD "not yet read"
#define WITH_LUA "work \\(|main chunk"

static const char *library, *was_read;

static void record(const char *scenario)
{
    run_expecting(0, "rm -f out.*; " RECORD "-- " TEST_BIN_DIR "/late_host %s %s", scenario,
                  library);
}

static void expect_no_sample_without_the_vm(const char *scenario)
{
    record(scenario);
    assert_at_least(weight_of(WITH_LUA), 10);
    assert_false(report_holds("--label phase", UNREAD));
    assert_true(report_holds("", was_read));
}

static void two_vms_are_attached_while_the_host_idles(void **state)
{
    (void)state;
    expect_no_sample_without_the_vm("idles");
    assert_true(report_holds("", "Lua 5.1 was read"));
}

static void a_forked_worker_is_born_with_the_vm(void **state)
{
    (void)state;
    expect_no_sample_without_the_vm("forks");
}

static void a_daemon_gets_the_vm_that_its_parent_loaded(void **state)
{
    (void)state;
    expect_no_sample_without_the_vm("daemon");
}

static void samples_are_marked_until_the_vm_is_read(void **state)
{
    (void)state;
    record("hurries");
    assert_at_least(weight_of("\\[VM " UNREAD), 10);
    assert_true(report_holds("", "in a VM that was " UNREAD));
    assert_true(report_holds("", was_read));
    assert_false(report_holds("--label phase=first", "no unwind data"));
    assert_true(report_holds("--label phase=second", "work ("));
    assert_false(report_holds("--label phase=second", UNREAD));
}

static void samples_are_marked_if_the_vm_is_never_read(void **state)
{
    (void)state;
    record("ends-early");
    assert_at_least(weight_of("\\[VM " UNREAD), 10);
    assert_true(report_holds("", "was found too late"));
}

static void a_vm_that_no_sample_missed_is_not_too_late(void **state)
{
    (void)state;
    record("never-runs-it");
    assert_true(!report_holds("", "too late") || report_holds("", UNREAD));
}

static void a_vm_that_the_host_attaches_is_read(void **state)
{
    (void)state;
    record("attaches");
    assert_at_least(weight_of(WITH_LUA), 10);
    assert_int_equal(weight_of("work \\(.*" UNREAD "|" UNREAD ".*work \\("), 0);
    assert_true(report_holds("", " was read"));
}

static void a_vm_is_adopted_inside_a_capture_of_the_host(void **state)
{
    (void)state;
    record("captures");
}

static void adoption_is_tried_until_there_is_a_place(void **state)
{
    (void)state;
    record("no-place");
    assert_true(report_holds("", was_read));
    assert_false(report_holds("", "refused, so only"));
}

static void a_vm_that_comes_again_is_attached_at_once(void **state)
{
    (void)state;
    record("reloads");
}

static void expect_the_script_in_a_report(const char *scenario)
{
    struct run run = run_command(WATCHDOG_SECONDS,
                                 "ulimit -c 0; exec " STACKWEAVE_COMMAND " catch -- " TEST_BIN_DIR
                                 "/late_host %s %s",
                                 scenario, library);
    assert_contains(run.err, "doomed at ");
    assert_int_equal(run.status, 128 + SIGABRT);
    run_free(&run);
}

static void a_crash_inside_a_capture_shows_the_vm(void **state)
{
    (void)state;
    expect_the_script_in_a_report("crashes-in-a-capture");
}

static void a_report_frees_the_place_of_an_unloaded_vm(void **state)
{
    (void)state;
    expect_the_script_in_a_report("crashes-after-a-reload");
}

int main(void)
{
    const struct CMUnitTest all[] = {
        cmocka_unit_test(two_vms_are_attached_while_the_host_idles),
        cmocka_unit_test(a_forked_worker_is_born_with_the_vm),
        cmocka_unit_test(a_daemon_gets_the_vm_that_its_parent_loaded),
        cmocka_unit_test(samples_are_marked_until_the_vm_is_read),
        cmocka_unit_test(samples_are_marked_if_the_vm_is_never_read),
        cmocka_unit_test(a_vm_that_no_sample_missed_is_not_too_late),
        cmocka_unit_test(a_vm_that_the_host_attaches_is_read),
        cmocka_unit_test(a_vm_is_adopted_inside_a_capture_of_the_host),
        cmocka_unit_test(adoption_is_tried_until_there_is_a_place),
        cmocka_unit_test(a_vm_that_comes_again_is_attached_at_once),
        cmocka_unit_test(a_crash_inside_a_capture_shows_the_vm),
        cmocka_unit_test(a_report_frees_the_place_of_an_unloaded_vm),
    };
    library = "liblua5.4.so.0";
    was_read = "late_host: Lua 5.4 was read";
    int failed = cmocka_run_group_tests(all, enter_scratch_folder, leave_scratch_folder);
#ifdef __x86_64__
    /* A sample in compiled code has no frame in the VM's module. */
    const struct CMUnitTest with_a_jit[] = {
        cmocka_unit_test(two_vms_are_attached_while_the_host_idles),
        cmocka_unit_test(samples_are_marked_until_the_vm_is_read),
        cmocka_unit_test(a_vm_that_the_host_attaches_is_read),
    };
    library = "libluajit-5.1.so.2";
    was_read = "late_host: LuaJIT 2.1 was read";
    failed += cmocka_run_group_tests(with_a_jit, enter_scratch_folder, leave_scratch_folder);
#endif
    return failed;
}
