/* Recordings and crash reports of whole programs. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/emulated/work.h"
#include "tests/support/profiles.h"

#define COMMAND EMULATOR " " STACKWEAVE_COMMAND
#define NAMES "stackweave: the same, with names\n"

/*
 * The kernel may not know how to run the emulator's programs. The script's interpreter then passes
 * for another architecture's, so it has none, and execvp gives it to the shell.
 */
static int write_launcher(void **state)
{
    if (enter_scratch_folder(state))
        return -1;
    static const char script[] = "exec " EMULATOR " " TEST_BIN_DIR "/plain_subject \"$@\"\n";
    write_file("plain", script, strlen(script));
    return (int)run_expecting(0, "chmod +x plain");
}

static void need_preloading(void)
{
    if (SANITIZED)
        skip_because("a sanitized agent cannot be preloaded into a shell");
}

static void record_weaves(void **state)
{
    (void)state;
    need_preloading();
    run_expecting(0, COMMAND " record -o out.folded -- ./plain work");
    assert_at_least(weight_of(WOVEN_STACK), 150);
    assert_int_equal(weight_of(WOVEN_STACK), weight_of(";spin"));
}

/* addr2line names the raw report's frames in the subject. Lua's have names already. */
static void assert_raw_frames(const char *command, const char *subject, const char *heading,
                              const char *expected)
{
    struct run run = run_command(WATCHDOG_SECONDS, "ulimit -c 0; %s", command);
    /* qemu takes a fault that is sent again for a fault of its own. */
    assert_true(EMULATED ? run.status != 0 : run.status == 128 + SIGSEGV);
    assert_contains(run.err, heading);
    assert_null(strstr(run.err, "[truncated"));
    char *named = strstr(run.err, NAMES);
    write_file("report", run.err, named ? (size_t)(named - run.err) : strlen(run.err));
    run_free(&run);
    run = run_command(WATCHDOG_SECONDS,
                      "grep -oE '_subject\\+0x[0-9a-f]+|[a-z]+ at work:[0-9]' report | "
                      "while read -r frame; do case $frame in "
                      "_*) " ADDR2LINE " -fe " TEST_BIN_DIR "/%s_subject "
                      "$(printf %%x $((${frame#*+} - 1))) | head -n 1;; *) echo $frame;; esac; "
                      "done | uniq | paste -sd';'",
                      subject);
    assert_string_equal(run.out, expected);
    run_free(&run);
}

#define CALLERS \
    ";from_lua;callback at work:2;outer at work:5;chunk at work:7;through_lua;main;_start\n"
#define EMBEDDING "ASAN_OPTIONS=handle_segv=0 " EMULATOR " " TEST_BIN_DIR "/embedding_subject "

static void the_installed_handler_reports(void **state)
{
    (void)state;
    assert_raw_frames(EMBEDDING "fault", "embedding", "SIGSEGV at address 0x10 ", "fault" CALLERS);
    assert_raw_frames(EMBEDDING "overflow", "embedding", "stack overflow", "overflow" CALLERS);
}

static void the_process_dies_as_it_would_have(void **state)
{
    (void)state;
    struct run run = run_command(WATCHDOG_SECONDS, "ulimit -c 0; " EMBEDDING "abort");
    assert_int_equal(run.status, 128 + SIGABRT);
    assert_contains(run.err, "callback at work:2");
    run_free(&run);
}

static void catch_reports(void **state)
{
    (void)state;
    need_preloading();
    assert_raw_frames(COMMAND " catch -- ./plain fault", "plain", "SIGSEGV at address 0x10 ",
                      "fault" CALLERS);
}

static void a_report_gets_names(void **state)
{
    (void)state;
    if (EMULATED)
        skip_because(
            "qemu refuses a child that ends without SIGCHLD, which the command runs under");
    struct run run = run_command(WATCHDOG_SECONDS, "ulimit -c 0; " EMBEDDING "fault");
    assert_contains(strstr(run.err, NAMES), " fault at ");
    run_free(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(record_weaves),
        cmocka_unit_test(the_installed_handler_reports),
        cmocka_unit_test(the_process_dies_as_it_would_have),
        cmocka_unit_test(catch_reports),
        cmocka_unit_test(a_report_gets_names),
    };
    return cmocka_run_group_tests(tests, write_launcher, leave_scratch_folder);
}
