/* Fault recovery in the hosts of faulting_host.c: embedded, under record and under catch. */
#include "tests/support/test.h"

static void runs_unharmed(void **state)
{
    static const char *const ways[][2] = {{"", "embedded"},
                                          {STACKWEAVE_COMMAND " record -q -o out.swv --", "record"},
                                          {STACKWEAVE_COMMAND " catch --", "catch"}};
    for (size_t i = 0; i < ARRAY_LENGTH(ways); i++) {
        /* A sanitizer's handler would end the crashes in its own way. */
        struct run run = run_command(120,
                                     "ASAN_OPTIONS=handle_segv=0:handle_sigbus=0:detect_leaks=0 "
                                     "%s " TEST_BIN_DIR "/faulting_host %s %s",
                                     ways[i][0], (const char *)*state, ways[i][1]);
        if (run.status)
            fail_msg("%s: status %d\n%s", ways[i][1], run.status, run.err);
        run_free(&run);
    }
}

#define HOST(description, scenario)                                                   \
    {                                                                                 \
        .name = #description, .test_func = runs_unharmed, .initial_state = (scenario) \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST(recovers_in_a_host_with_no_handler, "no-handler"),
        HOST(keeps_the_hosts_handler_behind_ours, "own-handler"),
        HOST(recovers_in_threads_that_block_faults, "blocked"),
        HOST(recovers_beside_the_hosts_alternate_stack, "alternate-stack"),
        HOST(notices_that_the_handler_was_replaced, "replaced"),
        HOST(a_sample_notices_that_before_it_reads_a_freed_page, "page-gone"),
        HOST(recovers_in_thread_dumps, "dump"),
        HOST(a_real_crash_leaves_the_same_core, "crashes"),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
