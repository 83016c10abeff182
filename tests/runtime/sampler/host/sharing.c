/* Scenarios in which the host has its own use for our signal, or for the signal mask. */
#include "tests/runtime/sampler/host/host.h"

#include <dlfcn.h>
#include <poll.h>
#include <setjmp.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "base/util.h"
#include "runtime/signals/signals.h"

static volatile sig_atomic_t handled;

static void count_signal(int number)
{
    (void)number;
    handled++;
}

static REAL_FRAME void owns_sigprof(void)
{
    signal(SIGPROF, count_signal);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    double start_ms = cpu_ms(CLOCK_PROCESS_CPUTIME_ID);
    while (handled < 5)
        burn(1);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    CHECK(cpu_ms(CLOCK_PROCESS_CPUTIME_ID) - start_ms > 30); /* so none of them was ours */
}

static void take_sigurg(void)
{
    CHECK(signal(SIGURG, count_signal) != SIG_ERR);
}

static REAL_FRAME void shares_sigurg(void)
{
    for (int i = 1; i <= 10; i++) {
        burn(8);
        raise(SIGURG);
        CHECK(handled == i);
    }
}

/* Past every interposer, and for good. */
static void steals_sigurg(void)
{
    burn(20);
    struct {
        void (*handler)(int);
        uint64_t rest[3];
    } ignore = {SIG_IGN, {0}};
    CHECK(syscall(SYS_rt_sigaction, SIGURG, &ignore, NULL, 8) == 0);
    burn(100);
}

static REAL_FRAME void *blocked_worker(void *unused)
{
    sigset_t mask;
    profile_this_thread();
    burn(100);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    CHECK(sigismember(&mask, SIGURG));
    return unused;
}

static void run_blocked_worker(const sigset_t *blocked)
{
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, blocked, &before);
    run_threads(1, blocked_worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void blocks_all(void)
{
    sigset_t all;
    sigfillset(&all);
    run_blocked_worker(&all);
}

static void blocks_sigurg(void)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGURG);
    run_blocked_worker(&one);
}

static void take_sigurg_without_restart(void)
{
    CHECK(sigaction(SIGURG, &(struct sigaction){.sa_handler = count_signal}, NULL) == 0);
}

static REAL_FRAME void is_interrupted_by_sigurg(void)
{
    int fds[2];
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    struct itimerspec often = {{0, 10000000}, {0, 10000000}};
    burn(40);
    CHECK(pipe(fds) == 0 && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &often, NULL) == 0);
    CHECK(read(fds[0], fds, 1) < 0 && errno == EINTR && handled);
    timer_delete(timer);
}

/* The usual way to wait for a signal without a race. */
static REAL_FRAME void opens_signals_only_to_wait(void)
{
    sigset_t all, before;
    int interrupted = 0;
    burn(200);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    for (int i = 0; i < 10; i++) {
        burn(10);
        interrupted += ppoll(NULL, 0, &(struct timespec){.tv_nsec = 1000}, &before) < 0;
    }
    CHECK(interrupted == 0);
}

static void *go_runtime;

static void start_go_runtime(void)
{
    go_runtime = dlopen(PLUGIN_DIR "/libsampler_go_like.so", RTLD_NOW);
    CHECK(go_runtime &&
          signal(SIGURG, (sighandler_t)dlsym(go_runtime, "on_preemption")) != SIG_ERR);
}

/* The host's signal is sent while ours is pending, and so merges with it. */
static REAL_FRAME void preempts_as_go_does(void)
{
    const volatile sig_atomic_t *preemptions = dlsym(go_runtime, "preemptions");
    burn(40);
    block_sigurg_until_pending();
    sig_atomic_t before = *preemptions;
    raise(SIGURG);
    mask_sigurg(SIG_UNBLOCK);
    CHECK(*preemptions > before);
}

static REAL_FRAME void blocks_all_then_handles(void)
{
    sigset_t all, before;
    sigfillset(&all);
    burn(40);
    sigprocmask(SIG_BLOCK, &all, &before);
    take_sigurg();
    raise(SIGURG);
    CHECK(handled == 0);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static REAL_FRAME void jumps_out_of_a_mask(void)
{
    static sigjmp_buf back;
    sigset_t set;
    if (!sigsetjmp(back, 1)) {
        sigfillset(&set);
        sigprocmask(SIG_BLOCK, &set, NULL);
        siglongjmp(back, 1);
    }
    sigprocmask(SIG_BLOCK, NULL, &set);
    CHECK(!sigismember(&set, SIGURG));
    burn(40);
}

static REAL_FRAME void recovers_from_fault(int number)
{
    (void)number;
    burn(200);
}

static REAL_FRAME void reports_a_crash(int number)
{
    (void)number;
    burn(40); /* NOLINT(bugprone-signal-handler): it is raised, not asynchronous */
}

static void handles_faults(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = recovers_from_fault}, NULL);
    sigaction(SIGILL, &(struct sigaction){.sa_handler = reports_a_crash}, NULL);
    signal(SIGABRT, reports_a_crash);
    raise(SIGBUS);
    raise(SIGILL);
}

static void send_from_another_process(pid_t to, int number)
{
    pid_t child = fork();
    if (child == 0)
        _exit(kill(to, number));
    wait_for_success(child);
}

/* Each must come once, whether it was sent to the whole group or to the recorder alone. */
static void signals_the_recorder(void)
{
    const int to_group[] = {SIGUSR1, SIGRTMIN, SIGRTMIN, SIGTERM},
              to_recorder[] = {SIGUSR2, SIGABRT, SIGALRM, SIGHUP, SIGRTMIN};
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGCHLD);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(to_group); i++) {
        send_from_another_process(0, to_group[i]);
        CHECK(sigwaitinfo(&all, NULL) == to_group[i]);
    }
    CHECK(kill(getppid(), SIGWINCH) == 0); /* meant for a parent, and not to come back */
    for (size_t i = 0; i < ARRAY_LENGTH(to_recorder); i++)
        send_from_another_process(getppid(), to_recorder[i]);
    uint64_t seen = 0, expected = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(to_recorder); i++) {
        expected |= SIGNAL_BIT(to_recorder[i]);
        seen |= SIGNAL_BIT(sigwaitinfo(&all, NULL));
    }
    CHECK(seen == expected && sigtimedwait(&all, NULL, &(struct timespec){0}) < 0);
}

const struct scenario sharing_scenarios[] = {
    {"owns-sigprof", owns_sigprof, NULL},
    {"shares-sigurg", shares_sigurg, take_sigurg},
    {"steals-sigurg", steals_sigurg, NULL},
    {"blocks-all", blocks_all, NULL},
    {"blocks-sigurg", blocks_sigurg, NULL},
    {"sigurg-interrupts", is_interrupted_by_sigurg, take_sigurg_without_restart},
    {"masked-wait", opens_signals_only_to_wait, take_sigurg},
    {"go-like", preempts_as_go_does, start_go_runtime},
    {"blocks-then-handles", blocks_all_then_handles, NULL},
    {"mask-jump", jumps_out_of_a_mask, NULL},
    {"handles-faults", handles_faults, NULL},
    {"signals-recorder", signals_the_recorder, NULL},
    {0}};
