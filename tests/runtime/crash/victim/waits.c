/* Hosts that block signals in order to read them. Each sends itself one, beside a worker. */
#include <sys/signalfd.h>

#include "tests/runtime/crash/victim/victim.h"

static void start_worker(void)
{
    start_thread(idle, 1 << 20);
    sem_wait(&ready);
}

/* A worker that could take the signal gets the time to do so. */
static void send_to_process(int number)
{
    CHECK(kill(getpid(), number) == 0);
    usleep(20000);
}

static void expect_on(int fd, int number)
{
    struct signalfd_siginfo info;
    send_to_process(number);
    alarm(10);
    CHECK(read(fd, &info, sizeof info) == sizeof info);
    CHECK((int)info.ssi_signo == number && (pid_t)info.ssi_pid == getpid());
}

static const int ours[] = {SIGUSR1, SIGURG, SIGABRT, SIGBUS};

static void reads_named_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LENGTH(ours); i++)
        sigaddset(&set, ours[i]);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    start_worker();
    int fd = signalfd(-1, &set, 0);
    for (size_t i = 0; i < ARRAY_LENGTH(ours); i++)
        expect_on(fd, ours[i]);
}

static sigset_t everything(void)
{
    sigset_t all;
    sigfillset(&all);
    return all;
}

static void reads_all_signals(void)
{
    sigset_t all = everything();
    block_everything();
    int fd = signalfd(-1, &all, 0);
    start_worker();
    for (size_t i = 0; i < ARRAY_LENGTH(ours); i++)
        expect_on(fd, ours[i]);
}

static void start_two_workers(void)
{
    start_thread(idle, 1 << 20);
    idle();
}

static void waits_after_workers_start(void)
{
    sigset_t all = everything();
    block_everything();
    start_thread(start_two_workers, 1 << 20);
    sem_wait(&ready);
    sem_wait(&ready);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) < 0);
    send_to_process(SIGUSR1);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){.tv_sec = 10}) == SIGUSR1);
}

static __thread volatile int handled_here;

static void on_signal(int number)
{
    (void)number;
    handled_here++;
}

static void handles_on_one_thread(void)
{
    sigset_t all = everything();
    signal(SIGUSR1, on_signal);
    signal(SIGURG, on_signal);
    block_everything();
    start_worker();
    send_to_process(SIGURG);
    send_to_process(SIGUSR1);
    pthread_sigmask(SIG_UNBLOCK, &all, NULL);
    CHECK(handled_here == 2);
}

static void handles_after_workers_start(void)
{
    sigset_t all = everything(), pending;
    block_everything();
    start_worker();
    signal(SIGUSR1, on_signal);
    send_to_process(SIGUSR1);
    do
        sigpending(&pending);
    while (!sigismember(&pending, SIGUSR1));
    pthread_sigmask(SIG_UNBLOCK, &all, NULL);
    while (!handled_here)
        usleep(1000);
}

SCENES(NAMED(reads_named_signals), NAMED(reads_all_signals), NAMED(waits_after_workers_start),
       NAMED(handles_on_one_thread), NAMED(handles_after_workers_start))
