/* The host's descriptors and sandbox, and its threads that no hook sees. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/cli/scripts.h"
#include "tests/support/profiles.h"

#define CATCH STACKWEAVE_COMMAND " catch -- "
#define REFUSED "perf events were refused"

/* Four times the fastest tick. */
#define FAST_HZ 4000

static void skip_without_perf(void)
{
    skip_unless(STACKWEAVE_COMMAND " doctor | grep -q 'perf events: up to'",
                "perf events are refused here");
}

static void skip_if_sanitized(void)
{
    if (SANITIZED)
        skip_because("a sanitizer has its own system calls, and needs to see every thread start");
}

/* The worker thread's samples, which are in this function, came at least twice as often as any
 * kernel ticks. */
static void assert_fast(const char *function)
{
    struct run run = run_command(60, STACKWEAVE_COMMAND " report --thread worker out.swv");
    const char *samples = strstr(run.out, "Samples:");
    assert_non_null(samples);
    char digits[16] = "";
    for (size_t count = 0; *samples != 'f' && count < sizeof digits - 1; samples++)
        if (*samples >= '0' && *samples <= '9')
            digits[count++] = *samples;
    assert_at_least(strtol(digits, NULL, 10), weight_of(function) / 2);
    assert_at_least(weight_of(function), 600);
    run_free(&run);
}

static void takes_no_descriptor(void **state)
{
    (void)state;
    skip_if_sanitized();
    for (int embedded = 0; embedded < 2; embedded++) {
        sample_scenario(embedded, "lowest-descriptor", FAST_HZ);
        assert_at_least(weight_of("works_briefly"), 400);
    }
    run_expecting(0, CATCH PLAIN_HOST "lowest-descriptor");
    run_expecting(0, "cp " EMBEDDING_HOST BUILD_DIR
                     "/lib*/libstackweave*.so.? bin/; chmod a+rx bin/*");
    expect_script_as_user("LD_LIBRARY_PATH=$prefix/bin HZ=4000 embedding_host lowest-descriptor\n"
                          "grep -q works_briefly out.folded");
}

static void makes_no_rare_call_under_a_filter(void **state)
{
    (void)state;
    static const char *const scenarios[] = {"filter-before", "filter-after"};
    for (size_t i = 0; i < ARRAY_LENGTH(scenarios); i++) {
        run_expecting(0, CATCH PLAIN_HOST "%s", scenarios[i]);
        for (int embedded = 0; embedded < 2; embedded++) {
            sample_scenario(embedded, scenarios[i], FAST_HZ);
            assert_at_least(weight_of("works_in_sandbox"), 600);
        }
        assert_true(report_holds("", REFUSED));
    }
}

static void keeps_the_rate_in_a_sandbox(void **state)
{
    (void)state;
    skip_without_perf();
    sample_scenario(false, "filter-after", FAST_HZ);
    assert_fast("works_in_sandbox");
}

static void survives_a_filter_that_the_recorder_inherits(void **state)
{
    (void)state;
    run_expecting(0, "SANDBOXED='" RECORD "-F 4000 -- " PLAIN_HOST "one-thread' " PLAIN_HOST
                     "filter-then-run");
    assert_at_least(weight_of("works_in_sandbox"), 600);
    assert_true(report_holds("", REFUSED));
    run_expecting(0, "SANDBOXED='" STACKWEAVE_COMMAND " doctor' " PLAIN_HOST "filter-then-run");
}

static void gives_up_only_what_a_filter_kills_for(void **state)
{
    (void)state;
    skip_if_sanitized();
    static const struct {
        const char *scenario, *sampled, *note;
    } cases[] = {{"filter-sockets", "works_in_sandbox", "so any processes that it started"},
                 {"filter-timers", "kills_for_new_timers", "so any threads and processes"},
                 {"filter-queueing", "before_sandbox", "not sampled from then on"},
                 {"filter-all", "before_sandbox", "not sampled from then on"}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        run_expecting(0, CATCH PLAIN_HOST "%s", cases[i].scenario);
        sample_scenario(false, cases[i].scenario, 1000);
        assert_at_least(weight_of(cases[i].sampled), 60);
        assert_true(report_holds("", cases[i].note));
    }
}

static void leaves_nothing_pending_in_a_thread_that_blocks(void **state)
{
    (void)state;
    for (int embedded = 0; embedded < 2; embedded++) {
        sample_scenario(embedded, "blocks-and-reads", 20000);
        assert_at_least(weight_of("blocks_and_reads"), 10000);
    }
}

static void ends_the_event_at_exec(void **state)
{
    (void)state;
    for (int embedded = 0; embedded < 2; embedded++)
        assert_at_least(sample_scenario(embedded, "exec-event", FAST_HZ), 15);
}

static void needs_no_descriptor_for_each_thread(void **state)
{
    (void)state;
    skip_without_perf();
    run_expecting(0, "ulimit -n 256; " RECORD "-F 4000 -- " PLAIN_HOST "beside-many");
    assert_fast("works_in_sandbox");
    assert_false(report_holds("", REFUSED));
}

static void samples_at_ticks_where_the_recorder_may_not_open_events(void **state)
{
    (void)state;
    skip_without_perf();
    skip_if_sanitized();
    run_expecting(0, "cp " PLAIN_HOST "bin/; chmod a+rx bin/plain_host");
    expect_script_as_user("record='stackweave record -F 4000 -o out.folded --'\n"
                          "$record plain_host one-thread 2>summary\n"
                          "grep -q works_in_sandbox out.folded; lacks '" REFUSED "' summary\n"
                          "$record plain_host undumpable 2>summary\n"
                          "grep -q works_in_sandbox out.folded; grep -q '" REFUSED "' summary");
    skip_unless("unshare -pf true", "no pid namespace can be made");
    run_expecting(0, RECORD "-F 4000 -- unshare -pf " PLAIN_HOST "one-thread");
    assert_at_least(weight_of("works_in_sandbox"), 600);
    assert_true(report_holds("", REFUSED));
    /* Here /proc shows other ids than the recorder's. */
    run_expecting(0, "unshare -pf " RECORD "-F 4000 -- " PLAIN_HOST "one-thread");
    assert_true(report_holds("", REFUSED));
}

static void samples_the_threads_of_deeply_bound_plugins(void **state)
{
    (void)state;
    skip_if_sanitized();
    static const char *const scenarios[] = {"deepbind", "deepbind-now"};
    for (size_t i = 0; i < ARRAY_LENGTH(scenarios); i++) {
        run_expecting(0, "PLUGIN_CALL=plugin_works " RECORD "--no-perf -- " PLAIN_HOST "%s",
                      scenarios[i]);
        assert_at_least(weight_of("works_in_plugin"), 300);
        run_expecting(0, "PLUGIN_CALL=plugin_calls_its_own " RECORD "-- " PLAIN_HOST "%s",
                      scenarios[i]);
    }
    run_expecting(0, "PLUGIN_CALL=plugin_works HZ=1000 " EMBEDDING_HOST "deepbind");
    assert_at_least(weight_of("works_in_plugin"), 200);
}

static void finds_threads_that_no_hook_sees(void **state)
{
    (void)state;
    skip_if_sanitized();
    skip_without_perf();
    run_expecting(0, "PLUGIN_CALL=plugin_works HZ=1000 " EMBEDDING_HOST "namespace");
    assert_at_least(weight_of("works_in_plugin"), 200);
    run_expecting(0, "PLUGIN_CALL=plugin_works " RECORD "-- " PLAIN_HOST "namespace");
    assert_at_least(weight_of("works_in_plugin"), 200);
    run_expecting(0, "PLUGIN_CALL=plugin_works " RECORD "--no-perf -- " PLAIN_HOST "namespace");
    assert_true(report_holds("", "started past our hooks, and could not be reached"));
    run_expecting(0,
                  "PLUGIN_CALL=plugin_works " RECORD "--no-perf -- " PLAIN_HOST "namespace-busy");
    assert_at_least(weight_of("works_in_plugin"), 200);
    for (int embedded = 0; embedded < 2; embedded++) {
        sample_scenario(embedded, "notified", 1000);
        assert_at_least(weight_of("is_notified"), 200);
    }
    run_expecting(0, "cp " PLAIN_HOST "bin/; chmod a+rx bin/plain_host");
    expect_script_as_user("stackweave record -o out.folded -- plain_host notified\n"
                          "grep -q is_notified out.folded");
}

static void leaves_raw_clones_alone(void **state)
{
    (void)state;
    skip_if_sanitized();
    skip_unless("grep -q 'Seccomp:.0' /proc/self/status", "a filter hides which threads are raw");
    for (int embedded = 0; embedded < 2; embedded++) {
        sample_scenario(embedded, "raw-clone", 1000);
        assert_true(report_holds("", "a raw clone made them"));
    }
    run_expecting(0, CATCH PLAIN_HOST "raw-clone");
}

static void expect_crash(const char *scenario, const char *call, const char *function)
{
    struct run run = run_command(
        WATCHDOG_SECONDS, "ulimit -c 0; PLUGIN_CALL=%s " CATCH PLAIN_HOST "%s", call, scenario);
    assert_int_equal(run.status, 128 + SIGSEGV);
    assert_contains(run.err, function);
    run_free(&run);
}

static void reports_crashes_in_the_threads_of_plugins(void **state)
{
    (void)state;
    skip_if_sanitized();
    expect_crash("deepbind", "plugin_faults", "faults_in_plugin");
    expect_crash("deepbind", "plugin_overflows", "overflows_in_plugin");
    expect_crash("namespace", "plugin_faults", "faults_in_plugin");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_no_descriptor),
        cmocka_unit_test(makes_no_rare_call_under_a_filter),
        cmocka_unit_test(keeps_the_rate_in_a_sandbox),
        cmocka_unit_test(survives_a_filter_that_the_recorder_inherits),
        cmocka_unit_test(gives_up_only_what_a_filter_kills_for),
        cmocka_unit_test(leaves_nothing_pending_in_a_thread_that_blocks),
        cmocka_unit_test(ends_the_event_at_exec),
        cmocka_unit_test(needs_no_descriptor_for_each_thread),
        cmocka_unit_test(samples_at_ticks_where_the_recorder_may_not_open_events),
        cmocka_unit_test(samples_the_threads_of_deeply_bound_plugins),
        cmocka_unit_test(finds_threads_that_no_hook_sees),
        cmocka_unit_test(leaves_raw_clones_alone),
        cmocka_unit_test(reports_crashes_in_the_threads_of_plugins),
    };
    return cmocka_run_group_tests(tests, install_in_scratch_folder, leave_scratch_folder);
}
