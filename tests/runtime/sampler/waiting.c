/*
 * The wall clock. The host checks that its waits are as they would be alone; these tests check what
 * was recorded of them. On a busy machine the watcher comes late, so bounds on one stack are wide.
 */
#include <unistd.h>

#include "base/clock.h"
#include "tests/cli/scripts.h"
#include "tests/support/profiles.h"

#define WAITING "^\\[waiting];"
#define QUEUED "^\\[queued for a CPU];"
#define HIDDEN "Some waiting time has no stack"

static bool embedded;
static const char *user = "";

/* From the copies that any user can run. */
static long sample(const char *scenario, int hz)
{
    if (embedded)
        return run_expecting(0, "%s env LD_LIBRARY_PATH=bin WALL=1 HZ=%d bin/embedding_host %s",
                             user, hz, scenario);
    return run_expecting(
        0, "%s bin/stackweave record --wall -F %d -o out.swv -o out.folded -- bin/plain_host %s",
        user, hz, scenario);
}

static void waits_last_as_long_as_alone(void **state)
{
    (void)state;
    static const char *const patterns[][2] = {
        {"in_nanosleep", WAITING ".*main;.*in_nanosleep;.*nanosleep$"},
        {"in_poll", WAITING ".*main;.*in_poll;.*poll"},
        {"in_select", WAITING ".*main;.*in_select;.*select"},
        {"in_epoll_wait", WAITING ".*main;.*in_epoll_wait;.*epoll_p?wait"},
        {"in_sigtimedwait", WAITING ".*main;.*in_sigtimedwait;.*sigtimedwait"}};
    sample("every-wait", 1000);
    long total = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(patterns); i++) {
        total += noted_cpu(patterns[i][0]);
        assert_at_least(weight_of(patterns[i][1]), 40);
    }
    assert_near(weight_of("^\\[.*main;.*;in_"), total, 25);
    assert_at_least(weight_of(""), total * 95 / 100);
}

static void no_wait_races_with_a_signal(void **state)
{
    (void)state;
    sample("brief-waits", 20000);
    assert_at_least(weight_of(WAITING ".*works_and_waits;in_"), 20 * 200);
    assert_int_equal(weight_of("in_poll;.*(select|sleep)|in_select;.*(poll|sleep)"), 0);
}

static void time_without_a_cpu_is_not_waiting(void **state)
{
    (void)state;
    sample("one-cpu", 1000);
    long real = noted_cpu("first") + noted_cpu("second");
    long cpu = noted_cpu("first-cpu") + noted_cpu("second-cpu");
    assert_near(weight_of("^[^[].*competes"), cpu, 20);
    assert_at_least(weight_of(QUEUED ".*competes;burn"), (real - cpu) / 2);
    assert_in_range(weight_of(WAITING ".*burn"), 0, real / 10);
}

static void weighs_500_idle_threads(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a sanitizer takes seconds to start them");
    uint64_t start_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    sample("idle-threads", 100);
    uint64_t periods = (swvi_clock_ns(CLOCK_MONOTONIC) - start_ns) / (10 * NS_PER_MS);
    assert_in_range(weight_of(WAITING ".*idles;pthread_barrier_wait"), 500 * 70,
                    500 * (periods + 1));
}

static void finds_the_frame_pointer(void **state)
{
    (void)state;
    if (ON_AARCH64 || SANITIZED)
        skip_because("the frames below these save it");
    sample("wait-fp", 1000);
    assert_at_least(weight_of(WAITING "_start;.*below_frame_pointers;keeps_frame_pointer;"), 40);
    assert_at_least(weight_of(WAITING "_start;.*below_frame_pointers;has_frame_of_varying"), 40);
}

static void waits_have_their_labels(void **state)
{
    (void)state;
    run_expecting(0, "%s" EMBEDDING_HOST "wait-label",
                  embedded ? "WALL=1 HZ=1000 " : RECORD "--wall -- ");
    assert_true(report_holds("--state waiting --label route=/slow -n 0", "in_poll"));
    assert_false(report_holds("--state waiting --label route=/slow -n 0", "in_select"));
}

static void says_where_it_has_no_stack(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("LeakSanitizer cannot inspect a process that is not dumpable");
    sample("wait-undumpable", 1000);
    bool has_rights = geteuid() == 0 && !*user;
    assert_at_least(weight_of(has_rights ? WAITING ".*in_poll" : WAITING "\\[stack not seen]$"),
                    100);
    assert_int_equal(report_holds("", HIDDEN), !has_rights);
}

static void follows_a_change_of_user(void **state)
{
    (void)state;
    if (geteuid() != 0)
        skip_because("only root can change its user");
    if (SANITIZED)
        skip_because("LeakSanitizer cannot inspect a process that is not dumpable");
    sample("wait-nobody", 1000);
    assert_at_least(weight_of(WAITING ".*in_poll"), 100);
}

static void steps_aside_for_a_user_namespace(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("LeakSanitizer may not be able to inspect a process there");
    skip_unless("unshare -U true", "no user namespace can be made");
    sample("wait-unshared", 1000);
    assert_at_least(weight_of(WAITING), 100);
}

static void follows_a_child_until_it_exits(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a child may inherit the sanitizer's allocator locked, and start no thread");
    sample("wait-child", 1000);
    assert_at_least(weight_of(WAITING ".*in_select"), 100);
}

static void allocates_nothing_in_a_child(void **state)
{
    (void)state;
    run_expecting(0, RECORD "--wall -- " TEST_BIN_DIR "/locked_heap");
    assert_at_least(weight_of(WAITING ".*main;.*poll"), 100);
}

/* No kernel ticks more than 1000 times a second. */
static void can_do_without_perf_events(void **state)
{
    (void)state;
    run_expecting(0, RECORD "--no-perf --wall -F 20000 -- " PLAIN_HOST "burn");
    assert_true(report_holds("", "States:"));
    long hz = run_expecting(0, RECORD "--wall --no-perf -F 20000 -- " PLAIN_HOST "burn 2>&1 | "
                                      "sed -n 's/^Rate://p'");
    assert_in_range(hz, 1, 2000);
}

static void lets_the_last_thread_end_the_process(void **state)
{
    (void)state;
    assert_int_equal(sample("wait-last-thread", 1000), 7);
}

static void keeps_the_promises_of_the_cpu_clock(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a sanitizer makes calls of its own");
    static const char *const scenarios[] = {"lowest-descriptor", "locks",        "fork-threads",
                                            "filter-before",     "filter-after", "seteuid"};
    for (size_t i = 0; i < ARRAY_LENGTH(scenarios); i++) {
        sample(scenarios[i], 1000);
        assert_at_least(weight_of(WAITING), 1);
    }
}

static void gives_up_its_threads_for_a_filter_that_kills(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a sanitizer makes calls of its own");
    sample("filter-after", 1000);
    assert_true(report_holds("", "the thread that follows it could not run"));
    sample("filter-all", 1000);
    run_expecting(0, "SANDBOXED='" RECORD "--wall -- " PLAIN_HOST "sleeps' " PLAIN_HOST
                     "filter-then-run");
    assert_at_least(weight_of(WAITING ".*sleeps"), 100);
}

static int install_hosts(void **state)
{
    if (install_in_scratch_folder(state))
        return -1;
    run_expecting(0, "cp " PLAIN_HOST EMBEDDING_HOST BUILD_DIR "/lib*/libstackweave*.so.? bin/; "
                     "chmod a+rx bin/*");
    return 0;
}

int main(void)
{
    const struct CMUnitTest by_anyone[] = {
        cmocka_unit_test(waits_last_as_long_as_alone),
        cmocka_unit_test(says_where_it_has_no_stack),
    };
    const struct CMUnitTest either_way[] = {
        cmocka_unit_test(no_wait_races_with_a_signal),
        cmocka_unit_test(time_without_a_cpu_is_not_waiting),
        cmocka_unit_test(weighs_500_idle_threads),
        cmocka_unit_test(finds_the_frame_pointer),
        cmocka_unit_test(waits_have_their_labels),
        cmocka_unit_test(lets_the_last_thread_end_the_process),
        cmocka_unit_test(keeps_the_promises_of_the_cpu_clock),
    };
    const struct CMUnitTest recorded[] = {
        cmocka_unit_test(follows_a_change_of_user),
        cmocka_unit_test(steps_aside_for_a_user_namespace),
        cmocka_unit_test(follows_a_child_until_it_exits),
        cmocka_unit_test(allocates_nothing_in_a_child),
        cmocka_unit_test(can_do_without_perf_events),
        cmocka_unit_test(gives_up_its_threads_for_a_filter_that_kills),
    };
    int failed = cmocka_run_group_tests(recorded, install_hosts, leave_scratch_folder);
    for (int form = 0; form < (geteuid() == 0 ? 4 : 2); form++) {
        embedded = form % 2;
        user = form < 2 ? "" : "setpriv --reuid=65534 --regid=65534 --clear-groups";
        print_message("%s%s\n", embedded ? "embedded" : "under record", *user ? ", as nobody" : "");
        failed += cmocka_run_group_tests(by_anyone, install_hosts, leave_scratch_folder);
        if (!*user)
            failed += cmocka_run_group_tests(either_way, install_hosts, leave_scratch_folder);
    }
    return failed != 0;
}
