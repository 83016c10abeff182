/* The command and its parent meet each other's signals, and stops, as if no recorder stood between.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/record/relay.h"
#include "tests/support/test.h"

/* This program is the command too: it does as it is told on stdin, and tells of its signals. */
enum order {
    TELL_PID,
    TAKE_SIGNAL, /* waits for this one, and tells its value */
    TELL_PENDING,
    RAISE,
    SIGNAL_PARENT,
    SIGNAL_GROUP
};

static void tell(int answer)
{
    if (write(STDOUT_FILENO, &answer, sizeof answer) != sizeof answer)
        _exit(1);
}

static int obey(enum order order, int number)
{
    sigset_t set;
    siginfo_t info;
    sigemptyset(&set);
    sigaddset(&set, number);
    switch (order) {
    case TELL_PID:
        return getpid();
    case TAKE_SIGNAL:
        return TEMP_FAILURE_RETRY(sigwaitinfo(&set, &info)) < 0 ? -1 : info.si_value.sival_int;
    case TELL_PENDING:
        return sigpending(&set) ? -1 : sigismember(&set, number);
    case RAISE:
        return sigprocmask(SIG_UNBLOCK, &set, NULL) || raise(number);
    default:
        return kill(order == SIGNAL_PARENT ? getppid() : 0, number);
    }
}

static int be_the_command(void)
{
    for (int words[2]; read(STDIN_FILENO, words, sizeof words) == sizeof words;)
        tell(obey((enum order)words[0], words[1]));
    return 0;
}

static pid_t recorder, command;
static int orders, answers;

static void give(enum order order, int number)
{
    int words[] = {(int)order, number};
    assert_int_equal(write(orders, words, sizeof words), sizeof words);
}

static int hear(void)
{
    int answer;
    assert_int_equal(read(answers, &answer, sizeof answer), sizeof answer);
    return answer;
}

static int ask(enum order order, int number)
{
    give(order, number);
    return hear();
}

static void start_with_output(const char *output)
{
    int in[2], out[2];
    assert_int_equal(pipe(in), 0);
    assert_int_equal(pipe(out), 0);
    alarm(60);
    recorder = fork();
    if (recorder == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        signal(SIGTSTP, SIG_DFL);
        signal(SIGTTIN, SIG_DFL);
        setpgid(0, 0);
        dup2(in[0], STDIN_FILENO);
        dup2(out[1], STDOUT_FILENO);
        closefrom(STDERR_FILENO + 1);
        execl(STACKWEAVE_COMMAND, "stackweave", "record", "-q", "-o", output, "-o", "out.swv",
              TEST_BIN_DIR "/test_cli_relay", "obey", NULL);
        _exit(127);
    }
    close(in[0]);
    close(out[1]);
    orders = in[1];
    answers = out[0];
    command = ask(TELL_PID, 0);
}

static int start(void **state)
{
    (void)state;
    start_with_output("out.folded");
    return 0;
}

static int wait_for(int options)
{
    int status;
    assert_int_equal(waitpid(recorder, &status, options), recorder);
    return status;
}

static int finish(void **state)
{
    (void)state;
    close(orders);
    close(answers);
    return wait_for(0);
}

/* Signals keep their order, so once this one has come, none that was sent before is still held. */
static void wait_for_held_signals(void)
{
    assert_int_equal(kill(recorder, SIGRTMAX), 0);
    ask(TAKE_SIGNAL, SIGRTMAX);
}

/* Waits until the recorder has taken the signal: the kernel itself merges and sorts pending ones.
 */
static void send_to_recorder(int number)
{
    assert_int_equal(kill(recorder, number), 0);
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/%d/status", recorder);
    for (bool is_pending = true; is_pending; usleep(1000)) {
        FILE *status = fopen(path, "re");
        assert_non_null(status);
        while (fgets(line, sizeof line, status))
            if (strncmp(line, "ShdPnd:", 7) == 0)
                is_pending = strtoull(line + 7, NULL, 16) >> (number - 1) & 1;
        fclose(status);
    }
}

static void a_signal_to_continue_undoes_one_to_stop(void **state)
{
    (void)state;
    send_to_recorder(SIGTSTP);
    send_to_recorder(SIGCONT);
    wait_for_held_signals();
    assert_int_equal(ask(TELL_PENDING, SIGTSTP), 0);
    assert_int_equal(ask(TELL_PENDING, SIGCONT), 1);
}

static void signals_that_could_be_the_recorders_own_are_passed_on(void **state)
{
    (void)state;
    const int numbers[] = {SIGPROF, SIGPIPE, SIGXCPU, SIGXFSZ};
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        send_to_recorder(numbers[i]);
    wait_for_held_signals();
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        assert_int_equal(ask(TELL_PENDING, numbers[i]), 1);
}

static volatile sig_atomic_t received[8], received_count;

static void receive(int number)
{
    received[received_count++] = number;
}

/* Here we are the relay's command ourselves, so each signal is handled the moment it is sent. */
static void signals_keep_their_order_and_number(void **state)
{
    (void)state;
    const int numbers[] = {SIGUSR2, SIGUSR1, SIGUSR2, SIGUSR2, SIGHUP};
    struct swvi_relay relay = {.command = getpid()};
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        signal(numbers[i], receive);
        assert_true(
            swvi_relay_hold(&relay, &(struct signalfd_siginfo){.ssi_signo = (uint32_t)numbers[i]}));
    }
    for (int wait_ms; (wait_ms = swvi_relay_timeout(&relay, -1)) >= 0; swvi_relay_pass_on(&relay))
        usleep((useconds_t)wait_ms * 1000);
    swvi_relay_close(&relay);
    assert_int_equal(received_count, ARRAY_LENGTH(numbers));
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        assert_int_equal(received[i], numbers[i]);
        signal(numbers[i], SIG_DFL);
    }
}

static void queued_signals_keep_their_values(void **state)
{
    (void)state;
    for (int i = 1; i <= 50; i++) {
        assert_int_equal(sigqueue(recorder, SIGRTMIN, (union sigval){.sival_int = i}), 0);
        assert_int_equal(kill(-recorder, SIGRTMIN + 1), 0);
    }
    for (int i = 1; i <= 50; i++) {
        assert_int_equal(ask(TAKE_SIGNAL, SIGRTMIN), i);
        ask(TAKE_SIGNAL, SIGRTMIN + 1);
    }
    wait_for_held_signals();
    assert_int_equal(ask(TELL_PENDING, SIGRTMIN), 0);
    assert_int_equal(ask(TELL_PENDING, SIGRTMIN + 1), 0);
}

static void the_parent_gets_what_the_command_sends_it(void **state)
{
    sigset_t set, mask;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGUSR2);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, &mask);
    ask(SIGNAL_GROUP, SIGUSR1);
    ask(SIGNAL_PARENT, SIGTERM);
    assert_int_equal(sigwaitinfo(&set, NULL), SIGTERM);
    wait_for_held_signals();
    assert_int_equal(ask(TELL_PENDING, SIGTERM), 0);
    /* Even as its last act. */
    ask(SIGNAL_PARENT, SIGUSR2);
    assert_int_equal(finish(state), 0);
    assert_int_equal(sigtimedwait(&set, NULL, &(struct timespec){0}), SIGUSR2);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

static void expect_stop(int number)
{
    int status = wait_for(WUNTRACED);
    assert_true(WIFSTOPPED(status));
    assert_int_equal(WSTOPSIG(status), number);
}

static void the_recorder_stops_and_goes_on_with_the_command(void **state)
{
    (void)state;
    const int numbers[] = {SIGSTOP, SIGTSTP, SIGTTIN};
    const pid_t continued[] = {recorder, -recorder, command};
    for (size_t i = 0; i < ARRAY_LENGTH(numbers) * ARRAY_LENGTH(continued); i++) {
        give(RAISE, numbers[i % ARRAY_LENGTH(numbers)]);
        expect_stop(numbers[i % ARRAY_LENGTH(numbers)]);
        assert_int_equal(kill(continued[i / ARRAY_LENGTH(numbers)], SIGCONT), 0);
        assert_true(WIFCONTINUED(wait_for(WCONTINUED)));
        assert_int_equal(hear(), 0);
    }
    /* The command has SIGTSTP open by now. */
    const pid_t stopped[] = {recorder, -recorder};
    for (size_t i = 0; i < 2 * ARRAY_LENGTH(stopped); i++) {
        int number = i == 3 ? SIGSTOP : SIGTSTP;
        assert_int_equal(kill(stopped[i % 2], number), 0);
        expect_stop(number);
        assert_int_equal(kill(recorder, SIGCONT), 0);
        assert_int_equal(ask(TELL_PID, 0), command);
        wait_for_held_signals();
    }
}

static void a_command_that_does_not_stop_keeps_the_recorder_going(void **state)
{
    (void)state;
    assert_int_equal(kill(-recorder, SIGTSTP), 0);
    wait_for_held_signals();
    assert_int_equal(waitpid(recorder, NULL, WNOHANG | WUNTRACED), 0);
}

static void a_pipe_with_no_reader_can_be_given_up(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("pipe.folded", 0600), 0);
    unlink("out.swv");
    start_with_output("pipe.folded");
    close(orders);
    int status;
    while (waitpid(recorder, &status, WNOHANG) == 0) {
        if (kill(command, 0) < 0)
            kill(recorder, SIGTERM);
        usleep(20000);
    }
    assert_int_equal(status, W_EXITCODE(1, 0));
    assert_int_equal(access("out.swv", F_OK), 0);
    close(answers);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "obey") == 0)
        return be_the_command();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signals_keep_their_order_and_number),
        cmocka_unit_test_setup_teardown(a_signal_to_continue_undoes_one_to_stop, start, finish),
        cmocka_unit_test_setup_teardown(signals_that_could_be_the_recorders_own_are_passed_on,
                                        start, finish),
        cmocka_unit_test_setup_teardown(queued_signals_keep_their_values, start, finish),
        cmocka_unit_test_setup(the_parent_gets_what_the_command_sends_it, start),
        cmocka_unit_test_setup_teardown(the_recorder_stops_and_goes_on_with_the_command, start,
                                        finish),
        cmocka_unit_test_setup_teardown(a_command_that_does_not_stop_keeps_the_recorder_going,
                                        start, finish),
        cmocka_unit_test(a_pipe_with_no_reader_can_be_given_up),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
