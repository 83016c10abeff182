/* The record command on a terminal, under a shell. */
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/profiles.h"

#define STATUS_LINE "Ctrl-C ends it"

static char screen[1 << 16];

/* Types Ctrl-C once `cue` has appeared, if there is one. Returns the shell's wait status. */
static int run_on_terminal(const char *script, const char *cue)
{
    int terminal, status;
    pid_t shell = forkpty(&terminal, NULL, NULL, NULL);
    assert_true(shell >= 0);
    if (shell == 0) {
        signal(SIGINT, SIG_DFL); /* a background job inherits it ignored */
        setenv("TERM", "vt100", 1);
        execlp("bash", "bash", "-c", script, NULL);
        _exit(127);
    }
    memset(screen, 0, sizeof screen);
    size_t used = 0;
    for (ssize_t got; (got = read(terminal, screen + used, sizeof screen - 1 - used)) > 0;) {
        used += (size_t)got;
        if (cue && strstr(screen, cue)) {
            assert_int_equal(write(terminal, "\3", 1), 1);
            cue = NULL;
        }
    }
    assert_int_equal(waitpid(shell, &status, 0), shell);
    close(terminal);
    return status;
}

static void ctrl_c_keeps_the_profile_and_ends_a_loop(void **state)
{
    (void)state;
    int status = run_on_terminal(
        "for i in 60 0; do " RECORD "-- sleep $i >/dev/null; echo went on; done", STATUS_LINE);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
    assert_null(strstr(screen, "went on"));
    assert_true(report_holds("", "Command:  sleep"));
}

static void a_command_that_handles_ctrl_c_gives_its_own_status(void **state)
{
    (void)state;
    run_on_terminal(RECORD
                    "-- sh -c 'trap \"exit 7\" INT; echo ready; while :; do sleep 0.1; done'; "
                    "echo status $?",
                    "ready");
    assert_contains(screen, "status 7");
}

static void with_no_shell_the_status_is_a_number(void **state)
{
    (void)state;
    int status = run_on_terminal("exec " RECORD "-- sleep 60 >/dev/null", STATUS_LINE);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 128 + SIGINT);
}

static void a_background_job_draws_no_status_line(void **state)
{
    (void)state;
    run_on_terminal("set -m; " RECORD "-- sleep 1 >/dev/null & wait $!; echo status $?", NULL);
    assert_contains(screen, "status 0");
    assert_null(strstr(screen, "\033[K"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ctrl_c_keeps_the_profile_and_ends_a_loop),
        cmocka_unit_test(a_command_that_handles_ctrl_c_gives_its_own_status),
        cmocka_unit_test(with_no_shell_the_status_is_a_number),
        cmocka_unit_test(a_background_job_draws_no_status_line),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
