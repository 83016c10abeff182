/*
 * The host's stacks and signals, in each form that we can take. The host checks that it is
 * unharmed. It also runs alone, which shows that what it expects is what the kernel does.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "tests/support/profiles.h"

#define CATCH STACKWEAVE_COMMAND " catch "
#define FAST_RECORD RECORD "-F 5000 -- "

static const struct form {
    const char *name, *command;
    bool samples;
} forms[] = {
    {"alone", EMULATOR " " PLAIN_HOST, false},
    {"embedded profiler", "HZ=5000 " EMULATOR " " EMBEDDING_HOST, true},
    {"embedded crash reports", "CRASH_REPORTS=1 " EMULATOR " " EMBEDDING_HOST, false},
    {"record", FAST_RECORD PLAIN_HOST, true},
    {"catch", CATCH "-s QUIT -- " PLAIN_HOST, false},
    {"record, then catch", FAST_RECORD CATCH PLAIN_HOST, true},
    {"catch, then record", CATCH FAST_RECORD PLAIN_HOST, true},
};

/* An emulator runs no program that another starts. */
#define EMULATED_FORMS 3

static const struct form *form;

static void run_host(const char *scenario)
{
    remove("out.folded");
    run_expecting(0, "%s%s", form->command, scenario);
}

static void assert_sampled(const char *pattern)
{
    if (form->samples)
        assert_at_least(weight_of(pattern), 10);
}

static void needs_the_kernel(void)
{
    if (EMULATED)
        skip_because("the emulator keeps signals, limits and /proc in a way of its own");
}

static void runs_handlers_on_the_stack_that_they_are_due(void **state)
{
    (void)state;
    const char *const scenarios[] = {"onstack-early", "onstack-late"};
    for (int i = 0; i < 2; i++) {
        run_host(scenarios[i]);
        assert_sampled("main;.*runs_onstack_handlers;raises;.*needs_own_stack;burn");
        if (form->samples)
            assert_int_equal(weight_of("swvi_signal.*;needs_own_stack"), 0);
    }
    run_host("signals-together");
    run_host("moved-frame");
    run_host("unused-alternate-stack");
}

static void leaves_a_small_alternate_stack_to_the_host(void **state)
{
    (void)state;
    run_host("full-alternate-stack");
    assert_sampled("after_small_stack;burn");
}

static void writes_no_sample_on_the_hosts_alternate_stack(void **state)
{
    (void)state;
    run_host("idle-alternate-stack");
    assert_sampled("keeps_data_in_its_stack;burn");
    run_host("checked-jump");
    assert_sampled("keeps_data_in_its_stack;burn");
}

static void lets_a_handler_give_up_on_a_full_stack(void **state)
{
    (void)state;
    needs_the_kernel();
    if (SANITIZED)
        skip_because("a sanitizer's frames do not fit a small stack");
    run_host("gives-up-on-full-stack");
}

static void gives_a_handler_the_mask_of_its_wait(void **state)
{
    (void)state;
    run_host("mask-of-wait");
}

static void lets_handlers_switch_fibers(void **state)
{
    (void)state;
    run_host("preempted-fiber");
    run_host("migrates-onstack");
    if (form->samples)
        run_host("migrates-plain");
}

static void takes_its_stack_back_before_a_runtime_frees_it(void **state)
{
    (void)state;
    run_host("frees-stacks");
}

static void keeps_to_a_share_of_the_address_space(void **state)
{
    (void)state;
    needs_the_kernel();
    if (SANITIZED)
        skip_because("a sanitizer maps memory of its own for each thread");
    run_host("wide-limit");
    assert_sampled("within_its_limit");
    assert_false(form->samples && report_holds("", "its address space"));
    run_host("narrow-limit");
    assert_sampled("within_its_limit");
    assert_true(!form->samples || report_holds("", "its address space"));
}

static void leaves_old_binaries_the_calls_that_they_ask_for(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a sanitizer itself hands every call to the newest version");
    run_host("old-versions");
}

static void gives_a_signalfd_none_of_ours(void **state)
{
    (void)state;
    needs_the_kernel();
    run_host("signalfd-sigurg");
    assert_true(!form->samples || report_holds("", "kept SIGURG blocked"));
    run_host("signalfd-all");
    assert_sampled("reads_nothing;burn");
}

static void samples_a_host_that_always_blocks_sigurg_to_read_it(void **state)
{
    (void)state;
    needs_the_kernel();
    run_host("latches");
    assert_sampled("uses_latches;.*with_latch;burn");
    assert_sampled("in_latched_thread;burn");
    assert_sampled("after_latched_jump;burn");
    assert_sampled("with_resize_handler;burn");
    assert_sampled("after_waiting;burn");
}

static void keeps_a_sigurg_for_the_host_that_waits(void **state)
{
    (void)state;
    needs_the_kernel();
    run_host("awaits-sigurg");
    assert_sampled("works;spin");
    assert_sampled("after_waiting");
    run_host("awaits-raw");
    run_host("queues-to-thread");
}

static void ends_no_wait_that_opens_signals(void **state)
{
    (void)state;
    needs_the_kernel();
    run_host("masked-waits");
    assert_sampled("after_waiting");
}

static void swallows_no_sigurg_sent_to_a_thread(void **state)
{
    (void)state;
    needs_the_kernel();
    run_host("signals-thread");
    assert_sampled("blocks_unseen_for_a_while");
}

static void shares_its_signal_through_old_calls(void **state)
{
    (void)state;
    run_host("old-calls");
    assert_sampled("after_waiting");
}

static void lets_programs_inherit_the_hosts_signals(void **state)
{
    (void)state;
    needs_the_kernel();
    run_host("bequeaths");
    assert_sampled("after_waiting");
    run_host("bequeaths-open");
    assert_sampled("after_waiting");
}

static void lets_a_blocked_fault_kill_and_no_other(void **state)
{
    (void)state;
    needs_the_kernel();
    run_host("blocked-faults");
}

static void lets_ignored_signals_vanish(void **state)
{
    (void)state;
    needs_the_kernel();
    run_host("ignores");
    assert_sampled("after_waiting");
    run_host("discards");
}

static void follows_the_mask_through_siglongjmp(void **state)
{
    (void)state;
    needs_the_kernel();
    run_host("jumps-between-masks");
    assert_sampled("after_waiting");
}

static void starts_without_waking_a_thread(void **state)
{
    (void)state;
    needs_the_kernel();
    run_host("sleepers");
    assert_sampled("after_waiting");
}

static void assert_restarts(const char *scenario)
{
    needs_the_kernel();
    run_expecting(0, "AGENT=" AGENT " " RECORD "-- " PLAIN_HOST "%s", scenario);
    /* Three rounds of 30 ms in each of three places. */
    assert_at_least(weight_of("main;.*while_started"), 140);
    assert_at_least(weight_of("start_thread;.*while_started"), 70);
    assert_int_equal(weight_of("while_stopped"), 0);
}

static void the_preloaded_agent_stops_and_starts_again(void **state)
{
    (void)state;
    assert_restarts("restarts-agent");
}

static void the_agent_starts_and_stops_after_dlopen(void **state)
{
    (void)state;
    assert_restarts("leaves-agent");
}

static void the_agent_makes_room_for_mlockall(void **state)
{
    (void)state;
    needs_the_kernel();
    if (SANITIZED)
        skip_because("a sanitizer turns mlockall off");
    struct run run = run_command(WATCHDOG_SECONDS, RECORD "-- " TEST_BIN_DIR "/locker");
    int status = run.status;
    run_free(&run);
    if (status == 77)
        skip_because("this user may not lock 5 MB, or root cannot become another");
    assert_int_equal(status, 0);
    assert_at_least(weight_of(";main"), 20);
    assert_true(report_holds("", "could lock its memory"));
    run_expecting(0, STACKWEAVE_COMMAND " catch -- " TEST_BIN_DIR "/locker");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* The scenarios set up their own alternate stacks and handlers of faults. */
    if (SANITIZED)
        setenv("ASAN_OPTIONS", "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0",
               1);
    const struct CMUnitTest in_each_form[] = {
        cmocka_unit_test(runs_handlers_on_the_stack_that_they_are_due),
        cmocka_unit_test(leaves_a_small_alternate_stack_to_the_host),
        cmocka_unit_test(writes_no_sample_on_the_hosts_alternate_stack),
        cmocka_unit_test(lets_a_handler_give_up_on_a_full_stack),
        cmocka_unit_test(gives_a_handler_the_mask_of_its_wait),
        cmocka_unit_test(lets_handlers_switch_fibers),
        cmocka_unit_test(takes_its_stack_back_before_a_runtime_frees_it),
        cmocka_unit_test(keeps_to_a_share_of_the_address_space),
        cmocka_unit_test(leaves_old_binaries_the_calls_that_they_ask_for),
        cmocka_unit_test(gives_a_signalfd_none_of_ours),
        cmocka_unit_test(samples_a_host_that_always_blocks_sigurg_to_read_it),
        cmocka_unit_test(keeps_a_sigurg_for_the_host_that_waits),
        cmocka_unit_test(ends_no_wait_that_opens_signals),
        cmocka_unit_test(swallows_no_sigurg_sent_to_a_thread),
        cmocka_unit_test(shares_its_signal_through_old_calls),
        cmocka_unit_test(lets_programs_inherit_the_hosts_signals),
        cmocka_unit_test(lets_a_blocked_fault_kill_and_no_other),
        cmocka_unit_test(lets_ignored_signals_vanish),
        cmocka_unit_test(follows_the_mask_through_siglongjmp),
        cmocka_unit_test(starts_without_waking_a_thread),
    };
    const struct CMUnitTest agent[] = {
        cmocka_unit_test(the_preloaded_agent_stops_and_starts_again),
        cmocka_unit_test(the_agent_starts_and_stops_after_dlopen),
        cmocka_unit_test(the_agent_makes_room_for_mlockall),
    };
    int failures = cmocka_run_group_tests(agent, enter_scratch_folder, leave_scratch_folder);
    for (form = forms; form < forms + (EMULATED ? EMULATED_FORMS : ARRAY_LENGTH(forms)); form++) {
        print_message("%s\n", form->name);
        failures += cmocka_run_group_tests_name(form->name, in_each_form, enter_scratch_folder,
                                                leave_scratch_folder);
    }
    return failures;
}
