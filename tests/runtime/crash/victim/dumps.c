/* Threads to be dumped. */
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "tests/runtime/crash/victim/victim.h"

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

REAL_FRAME static void stuck_on_lock(void)
{
    prctl(PR_SET_NAME, "locker");
    sem_post(&ready);
    pthread_mutex_lock(&held);
}

REAL_FRAME void spinning(void)
{
    sem_post(&ready);
    while (!zero)
        continue;
}

REAL_FRAME static void deaf(void)
{
    uint64_t all = UINT64_MAX;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    idle();
}

static void on_child(int number)
{
    (void)number;
    say("SIGCHLD\n");
}

REAL_FRAME static void dump(void)
{
    signal(SIGCHLD, on_child);
    pthread_mutex_lock(&held);
    pthread_t locker = start_thread(stuck_on_lock, 1 << 20);
    start_thread(spinning, 1 << 20);
    start_thread(deaf, 1 << 20);
    for (int i = 0; i < 3; i++)
        sem_wait(&ready);
    errno = EDOM;
    raise(SIGUSR1);
    CHECK(errno == EDOM);
    pthread_mutex_unlock(&held);
    pthread_join(locker, NULL);
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}

/* It ends once the named stacks show the worker. stderr is a file. */
static void dump_masked_workers(void)
{
    block_everything();
    start_thread(spinning, 1 << 20);
    sem_wait(&ready);
    kill(getpid(), SIGUSR1);
    for (char log[16384] = ""; !strstr(log, " spinning at "); usleep(1000))
        CHECK(pread(STDERR_FILENO, log, sizeof log - 1, 0) >= 0);
}

/* With the mask of a thread that is preempted in the sampler's handler. */
REAL_FRAME static void held_up(void)
{
    uint64_t all = UINT64_MAX, old = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &old, sizeof all);
    sem_post(&ready);
    uint64_t end = swvi_clock_ns(CLOCK_MONOTONIC) + 200 * NS_PER_MS;
    while (swvi_clock_ns(CLOCK_MONOTONIC) < end)
        continue;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &old, NULL, sizeof old);
    sleep_for_ever();
}

static void dump_held_up(void)
{
    start_thread(held_up, 1 << 20);
    sem_wait(&ready);
    raise(SIGUSR1);
}

/* Deep, so that much of its time goes to the sampler's handler. */
REAL_FRAME static void spin_below(int depth)
{
    if (depth)
        spin_below(depth - 1);
    else
        spinning();
}

static void spinner(void)
{
    prctl(PR_SET_NAME, "spinner");
    spin_below(400);
}

static void dump_often(void)
{
    for (int i = 0; i < 3; i++)
        start_thread(spinner, 1 << 20);
    for (int i = 0; i < 3; i++)
        sem_wait(&ready);
    for (int i = 0; i < 20; i++)
        raise(SIGUSR1);
}

SCENES(NAMED(dump), NAMED(dump_masked_workers), NAMED(dump_held_up), NAMED(dump_often))
