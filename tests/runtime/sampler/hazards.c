/*
 * Each way in which a sampler can hurt its host, once under `record` and once embedded. The host
 * checks that it is unharmed; these tests check that it was really sampled meanwhile. Their bounds
 * must hold on a busy machine: a test of how much a stack weighs belongs in weights.c.
 */
#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/profiles.h"

static bool embedded;

static long sample(const char *scenario, int hz)
{
    return sample_scenario(embedded, scenario, hz);
}

static void takes_no_lock(void **state)
{
    (void)state;
    sample("locks", 10000);
    assert_at_least(weight_of("take_locks"), 2000);
}

static void never_allocates(void **state)
{
    (void)state;
    sample("tls", 10000);
    assert_at_least(weight_of("allocate"), 1000);
}

static void keeps_errno(void **state)
{
    (void)state;
    sample("errno", 10000);
    assert_at_least(weight_of("^\\[truncated: .*watch_errno$"), 500);
}

static void causes_no_eintr(void **state)
{
    (void)state;
    sample("no-eintr", 10000);
    assert_at_least(weight_of("never_retries"), 20);
}

static void survives_fork(void **state)
{
    (void)state;
    sample("fork", 10000);
    assert_at_least(weight_of("forks_large_heap"), 100);
    if (embedded) {
        assert_int_equal(weight_of("in_child"), 0);
    } else {
        assert_at_least(weight_of("in_child"), 400);
        assert_true(report_holds("", "5 processes"));
    }
}

static void survives_exec_with_a_signal_pending(void **state)
{
    (void)state;
    assert_at_least(sample("exec", 10000), 20);
}

static void survives_exit_while_sampling(void **state)
{
    (void)state;
    sample("exit", 10000);
    assert_at_least(weight_of("exits_while_sampling"), 200);
}

static void leaves_sigprof_alone(void **state)
{
    (void)state;
    sample("owns-sigprof", 1000);
    assert_at_least(weight_of("owns_sigprof"), 20);
}

static void shares_its_signal(void **state)
{
    (void)state;
    sample("shares-sigurg", 1000);
    assert_at_least(weight_of("shares_sigurg"), 60);
}

static void restarts_calls_only_if_the_host_would(void **state)
{
    (void)state;
    sample("sigurg-interrupts", 1000);
    assert_at_least(weight_of("is_interrupted_by_sigurg"), 30);
}

static void leaves_a_thread_that_opens_signals_only_to_wait(void **state)
{
    (void)state;
    sample("masked-wait", 1000);
    assert_at_least(weight_of("opens_signals_only_to_wait"), 150);
    assert_true(report_holds("", "kept SIGURG blocked"));
}

static void loses_no_preemption_of_go(void **state)
{
    (void)state;
    sample("go-like", 1000);
    assert_at_least(weight_of("preempts_as_go_does"), 30);
    run_expecting(0, EMBEDDING_HOST "go-dump");
}

static void keeps_to_the_mask_that_the_host_set(void **state)
{
    (void)state;
    sample("mask-jump", 1000);
    assert_at_least(weight_of("jumps_out_of_a_mask"), 30);
    sample("blocks-then-handles", 1000);
    assert_at_least(weight_of("blocks_all_then_handles"), 30);
}

static void names_the_code_of_the_time(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the function that stands for compiled code is no leaf here");
    run_expecting(0, "%s" EMBEDDING_HOST "reuses-code", embedded ? "HZ=1000 " : RECORD "-- ");
    assert_at_least(weight_of("with_old_code;.*compiled_first"), 25);
    assert_at_least(weight_of("with_new_code;.*compiled_second"), 25);
    assert_int_equal(weight_of("with_old_code;.*second|with_new_code;.*first"), 0);
}

static void takes_the_perf_event_from_threads_that_switch_often(void **state)
{
    (void)state;
    sample("switches", 2000);
    assert_at_least(weight_of("rallies"), 400);
    if (report_holds("", "perf events were refused"))
        skip_because("perf events are refused, so there is none to take");
    assert_true(report_holds("", "wait and wake so often"));
}

static void makes_no_note_where_nothing_is_amiss(void **state)
{
    (void)state;
    sample("preempted", 1000);
    assert_at_least(weight_of("is_preempted"), 50);
    assert_false(report_holds("", "wait and wake so often"));
    sample("blocks-briefly", 50);
    assert_false(report_holds("", "kept SIGURG blocked"));
}

static void leaves_the_host_its_memory_and_timers(void **state)
{
    (void)state;
    if (!embedded) { /* which samples no children */
        sample("shared-timers", 1000);
        assert_true(report_holds("", "could get no timer"));
    }
    sample("own-timer", 1000);
    assert_true(report_holds("", "could get no timer"));
    if (SANITIZED)
        skip_because("a sanitizer maps memory of its own for each thread");
    sample("memory", 1000);
    assert_at_least(weight_of("watches_its_memory"), 30);
}

static void reports_a_stolen_signal(void **state)
{
    (void)state;
    sample("steals-sigurg", 1000);
    assert_true(report_holds("", "replaced the handler of SIGURG"));
}

static void samples_or_reports_threads_that_block(void **state)
{
    (void)state;
    sample("blocks-sigurg", 1000);
    assert_true(report_holds("", "kept SIGURG blocked"));
    assert_int_equal(weight_of(";blocked_worker"), 0);
    sample("blocks-all", 1000);
    assert_at_least(weight_of(";blocked_worker"), 80);
}

static void fits_small_stacks(void **state)
{
    (void)state;
    sample("small-fiber", 10000);
    assert_at_least(weight_of("in_fiber;burn"), 600);
    sample("disables-alternate-stack", 10000);
    assert_at_least(weight_of("in_fiber;burn"), 600);
    sample("small-alternate-stack", 10000);
    assert_at_least(weight_of("small_alternate_stack;burn"), 600);
    sample("tiny-alternate-stack", 1000);
    assert_at_least(weight_of("on_tiny_alternate_stack;burn"), 30);
}

static void names_the_module_of_the_time(void **state)
{
    (void)state;
    sample("same-address", 1000);
    assert_at_least(weight_of("with_alpha;.*spin_in_alpha"), 30);
    assert_at_least(weight_of("with_omega;.*spin_in_omega"), 30);
    assert_int_equal(weight_of("with_alpha;.*omega|with_omega;.*alpha"), 0);
}

static void walks_the_vdso_and_signal_frames(void **state)
{
    (void)state;
    sample("nested-handlers", 1000);
    long whole = weight_of("main;nested_handlers;.*;outer_handler;.*;inner_handler;read_clock");
    assert_at_least(whole, 80);
    assert_int_equal(weight_of("read_clock"), whole);
    assert_at_least(weight_of("read_clock;.*clock_gettime"), whole / 4);
}

static void captures_within_a_capture(void **state)
{
    (void)state;
    run_expecting(0, "%s" EMBEDDING_HOST "nested-capture",
                  embedded ? "HZ=10000 " : RECORD "-F 10000 -- ");
    assert_at_least(weight_of("capture_here;"), 300);
}

static void never_names_from_a_replaced_file(void **state)
{
    (void)state;
    sample("replaced-file", 1000);
    assert_int_equal(weight_of("omega"), 0);
    assert_at_least(weight_of("spin_in_alpha|plugin\\.so\\+0x"), 30);
}

static void asks_no_debuginfod(void **state)
{
    (void)state;
    int mock = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    assert_int_equal(bind(mock, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(mock, 8) || getsockname(mock, (struct sockaddr *)&address, &size), 0);
    run_expecting(0,
                  "strip -o stripped %s && DEBUGINFOD_URLS=http://127.0.0.1:%d %s./stripped burn",
                  embedded ? EMBEDDING_HOST : PLAIN_HOST, ntohs(address.sin_port),
                  embedded ? "HZ=1000 " : RECORD "-- ");
    assert_at_least(weight_of("stripped\\+0x"), 80);
    assert_int_equal(poll(&(struct pollfd){.fd = mock, .events = POLLIN}, 1, 0), 0);
    close(mock);
}

static void falls_back_when_calls_are_refused(void **state)
{
    (void)state;
    sample("refusals", 2000);
    assert_at_least(weight_of("sandboxed;burn"), 120);
    if (embedded) /* the recorder is outside the filter */
        assert_true(report_holds("", "perf events were refused"));
}

static void makes_only_the_documented_calls(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a sanitizer makes calls of its own");
    sample("kill-filter", 1000);
    assert_at_least(weight_of(";under_kill_filter;burn"), 70);
    assert_at_least(weight_of("born_under_kill_filter;burn"), 30);
    if (!embedded)
        assert_at_least(weight_of("in_child"), 30);
}

static void leaves_reused_descriptors_alone(void **state)
{
    (void)state;
    sample("fork-threads", 10000);
    sample("reuses-descriptors", 1000);
    assert_at_least(weight_of(""), 100);
}

static void short_threads_leave_no_timer_or_mapping(void **state)
{
    (void)state;
    sample("fewer-short-threads", 1000);
    assert_at_least(weight_of(""), 1);
}

static void reports_threads_without_timers(void **state)
{
    (void)state;
    sample("no-more-timers", 1000);
    assert_true(report_holds("", "could get no timer"));
    assert_at_least(weight_of("burn"), 30);
}

/* At this rate and depth, a capture takes longer than a period. */
static void cuts_deep_stacks_and_lets_the_host_progress(void **state)
{
    (void)state;
    sample("briefly-deep", 20000);
    assert_at_least(weight_of("^\\[truncated: [^;]*\\];(recurse;)+burn"), 1000);
}

static void lets_a_fork_handler_join_threads(void **state)
{
    (void)state;
    sample("fork-joins", 1000);
    assert_at_least(weight_of("stays_busy"), 100);
}

static void survives_changes_of_user(void **state)
{
    (void)state;
    sample("seteuid", 20000);
    assert_at_least(weight_of("stays_busy"), 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_no_lock),
        cmocka_unit_test(never_allocates),
        cmocka_unit_test(keeps_errno),
        cmocka_unit_test(causes_no_eintr),
        cmocka_unit_test(survives_fork),
        cmocka_unit_test(lets_a_fork_handler_join_threads),
        cmocka_unit_test(survives_changes_of_user),
        cmocka_unit_test(survives_exec_with_a_signal_pending),
        cmocka_unit_test(survives_exit_while_sampling),
        cmocka_unit_test(leaves_sigprof_alone),
        cmocka_unit_test(shares_its_signal),
        cmocka_unit_test(restarts_calls_only_if_the_host_would),
        cmocka_unit_test(leaves_a_thread_that_opens_signals_only_to_wait),
        cmocka_unit_test(loses_no_preemption_of_go),
        cmocka_unit_test(keeps_to_the_mask_that_the_host_set),
        cmocka_unit_test(names_the_code_of_the_time),
        cmocka_unit_test(takes_the_perf_event_from_threads_that_switch_often),
        cmocka_unit_test(makes_no_note_where_nothing_is_amiss),
        cmocka_unit_test(leaves_the_host_its_memory_and_timers),
        cmocka_unit_test(reports_a_stolen_signal),
        cmocka_unit_test(samples_or_reports_threads_that_block),
        cmocka_unit_test(fits_small_stacks),
        cmocka_unit_test(names_the_module_of_the_time),
        cmocka_unit_test(walks_the_vdso_and_signal_frames),
        cmocka_unit_test(captures_within_a_capture),
        cmocka_unit_test(never_names_from_a_replaced_file),
        cmocka_unit_test(asks_no_debuginfod),
        cmocka_unit_test(falls_back_when_calls_are_refused),
        cmocka_unit_test(makes_only_the_documented_calls),
        cmocka_unit_test(leaves_reused_descriptors_alone),
        cmocka_unit_test(short_threads_leave_no_timer_or_mapping),
        cmocka_unit_test(reports_threads_without_timers),
        cmocka_unit_test(cuts_deep_stacks_and_lets_the_host_progress),
    };
    int failed =
        cmocka_run_group_tests_name("recorded", tests, enter_scratch_folder, leave_scratch_folder);
    embedded = true;
    return failed + cmocka_run_group_tests_name("embedded", tests, enter_scratch_folder,
                                                leave_scratch_folder);
}
