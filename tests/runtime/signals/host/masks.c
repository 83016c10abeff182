/* Scenarios in which the host blocks, awaits or sends the signal that we use too. */
#include "tests/runtime/sampler/host/host.h"

#include <poll.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>

static const struct timespec no_time;

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static sigset_t everything(void)
{
    sigset_t set;
    sigfillset(&set);
    return set;
}

static sigset_t block(sigset_t set)
{
    sigset_t before;
    CHECK(pthread_sigmask(SIG_BLOCK, &set, &before) == 0);
    return before;
}

static bool sigurg_is_pending(void)
{
    sigset_t pending;
    CHECK(sigpending(&pending) == 0);
    return sigismember(&pending, SIGURG);
}

static REAL_FRAME void *reads_nothing(void *fd)
{
    struct signalfd_siginfo info;
    for (int i = 0; i < 5; i++) {
        burn(10);
        CHECK(read(*(int *)fd, &info, sizeof info) < 0 && errno == EAGAIN);
    }
    return NULL;
}

static void read_only_its_own(sigset_t set)
{
    burn(30);
    block(set);
    burn(15); /* before the descriptor tells us what the blocking is for */
    int fd = signalfd(-1, &set, SFD_NONBLOCK);
    CHECK(pthread_join(start_thread(reads_nothing, &fd), NULL) == 0);
    reads_nothing(&fd);
    struct signalfd_siginfo info;
    CHECK(sigqueue(getpid(), SIGURG, (union sigval){.sival_int = 7}) == 0);
    CHECK(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 10000) == 1);
    CHECK(read(fd, &info, sizeof info) == sizeof info && info.ssi_signo == SIGURG);
    CHECK(info.ssi_int == 7 && (pid_t)info.ssi_pid == getpid());
    reads_nothing(&fd);
}

static void reads_sigurg(void)
{
    read_only_its_own(only(SIGURG));
}

static void reads_everything(void)
{
    read_only_its_own(everything());
}

static atomic_bool finished;

static REAL_FRAME void *works(void *unused)
{
    while (!finished)
        spin(100000);
    return unused;
}

static REAL_FRAME void after_waiting(void)
{
    burn(60);
}

/* The signal is sent before the host has shown in any way that it wants it. */
static void waits_for_sigurg(void)
{
    sigset_t sigurg = only(SIGURG), all = everything(), before = block(all);
    pthread_t worker = start_thread(works, NULL);
    burn(30);
    CHECK(kill(getpid(), SIGURG) == 0);
    burn(15);
    siginfo_t info;
    CHECK(sigtimedwait(&sigurg, &info, &(struct timespec){.tv_sec = 10}) == SIGURG);
    CHECK(info.si_code == SI_USER && info.si_pid == getpid());
    int number;
    CHECK(raise(SIGURG) == 0 && sigurg_is_pending());
    CHECK(sigwait(&all, &number) == 0 && number == SIGURG);
    burn(15);
    CHECK(!sigurg_is_pending() && sigtimedwait(&all, NULL, &no_time) < 0 && errno == EAGAIN);
    finished = true;
    CHECK(pthread_join(worker, NULL) == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    after_waiting();
}

/* Ours is pending here, since the hooks never saw the blocking. */
static void waits_behind_a_raw_mask(void)
{
    sigset_t sigurg = only(SIGURG);
    burn(30);
    mask_sigurg(SIG_BLOCK);
    burn(15);
    CHECK(sigtimedwait(&sigurg, NULL, &(struct timespec){.tv_nsec = 1000000}) < 0);
    CHECK(errno == EAGAIN);
}

static volatile sig_atomic_t handled;

static void count_signal(int number)
{
    (void)number;
    handled++;
}

static void wait_in(int call, const sigset_t *mask)
{
    const struct timespec moment = {.tv_nsec = 1000};
    struct epoll_event event;
    int epoll = epoll_create1(0);
    burn(10);
    if (call == 0) {
        CHECK(ppoll(NULL, 0, &moment, mask) == 0);
    } else if (call == 1) {
        CHECK(pselect(0, NULL, NULL, NULL, &moment, mask) == 0);
    } else if (call == 2) {
        CHECK(epoll_pwait(epoll, &event, 1, 1, mask) == 0);
    } else {
        sig_atomic_t before = handled;
        sigset_t alarm = only(SIGALRM), old = block(alarm);
        ualarm(5000, 0);
        CHECK(sigsuspend(mask) < 0 && errno == EINTR && handled == before + 1);
        CHECK(sigismember(&old, SIGALRM) || pthread_sigmask(SIG_UNBLOCK, &alarm, NULL) == 0);
    }
    close(epoll);
}

static void wait_in_every_way(sigset_t blocked)
{
    sigset_t before = block(blocked);
    for (int call = 0; call < 4; call++)
        wait_in(call, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void *waits_past_the_hooks(void *call)
{
    sigset_t open = only(SIGTERM);
    burn(10);
    mask_sigurg(SIG_BLOCK);
    wait_in((int)(intptr_t)call, &open);
    wait_in((int)(intptr_t)call, &open);
    return NULL;
}

static void opens_signals_only_to_wait(void)
{
    signal(SIGALRM, count_signal);
    burn(30);
    wait_in_every_way(everything());
    wait_in_every_way(only(SIGURG));
    signal(SIGURG, count_signal);
    wait_in_every_way(everything());
    block(only(SIGALRM));
    for (intptr_t call = 0; call < 4; call++)
        CHECK(pthread_join(start_thread(waits_past_the_hooks, (void *)call), NULL) == 0);
    after_waiting();
}

static sem_t answered;

static void answers(int number, siginfo_t *info, void *context)
{
    (void)context;
    CHECK(number == SIGURG && info->si_code == SI_TKILL && info->si_pid == getpid());
    handled++;
    sem_post(&answered);
}

static void *blocks_unseen_for_a_while(void *sender)
{
    burn(30);
    for (int i = 0; i < 5; i++) {
        mask_sigurg(SIG_BLOCK);
        burn(15);
        sem_post(sender);
        while (!finished)
            spin(1000);
        finished = false;
        mask_sigurg(SIG_UNBLOCK);
    }
    return NULL;
}

/* It is sent while one of ours is pending. That is brief and rare, so a raw mask draws it out. */
static void signals_a_thread(void)
{
    sem_t may_send;
    sem_init(&may_send, 0, 0);
    sem_init(&answered, 0, 0);
    sigaction(SIGURG, &(struct sigaction){.sa_sigaction = answers, .sa_flags = SA_SIGINFO}, NULL);
    pthread_t thread = start_thread(blocks_unseen_for_a_while, &may_send);
    for (int i = 0; i < 5; i++) {
        CHECK(sem_wait(&may_send) == 0 && pthread_kill(thread, SIGURG) == 0);
        finished = true;
        CHECK(sem_timedwait(&answered, &(struct timespec){.tv_sec = time(NULL) + 20}) == 0);
    }
    CHECK(pthread_join(thread, NULL) == 0 && handled == 5);
}

sighandler_t bsd_signal(int number, sighandler_t handler);

static void uses_old_calls(void)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    CHECK(bsd_signal(SIGURG, count_signal) == SIG_DFL);
    after_waiting();
    CHECK(sigset(SIGURG, SIG_HOLD) == count_signal && raise(SIGURG) == 0 && handled == 0);
    CHECK(sigset(SIGURG, count_signal) == SIG_HOLD && handled == 1);
    CHECK(sysv_signal(SIGURG, count_signal) == count_signal);
    burn(15);
    CHECK(handled == 1 && raise(SIGURG) == 0 && signal(SIGURG, SIG_DFL) == SIG_DFL);
#pragma GCC diagnostic pop
}

static void checks_its_inheritance(void)
{
    sigset_t mask = block(only(SIGTERM));
    CHECK(sigismember(&mask, SIGURG) && sigismember(&mask, SIGSEGV));
    CHECK(signal(SIGFPE, SIG_DFL) == SIG_IGN);
    _exit(0);
}

static void bequeaths_its_signals(void)
{
    char *const arguments[] = {"host", "inherits", NULL};
    burn(30);
    signal(SIGFPE, SIG_IGN);
    block(everything());
    pid_t child;
    CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ) == 0);
    wait_for_success(child);
    if ((child = fork()) == 0)
        _exit(execl("/proc/self/exe", "host", "inherits", (char *)NULL));
    wait_for_success(child);
    after_waiting();
}

static pthread_t sleepers[4];
static int alarm_pipe[2];

/* The last one never sleeps for long, so a signal could catch it on its way into the call. */
static void *sleeps(void *call)
{
    struct epoll_event event = {.events = EPOLLIN};
    int epoll = epoll_create1(0);
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, alarm_pipe[0], &event) == 0);
    while (!finished) {
        if (call == (void *)0)
            CHECK(poll(&(struct pollfd){.fd = alarm_pipe[0], .events = POLLIN}, 1, 60000) == 1);
        else if (call == (void *)1)
            CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
        else if (call == (void *)2)
            CHECK(usleep(100000) == 0);
        else
            spin(200000), CHECK(usleep(1) == 0);
    }
    return NULL;
}

static void start_sleepers(void)
{
    CHECK(pipe(alarm_pipe) == 0);
    for (intptr_t call = 0; call < 4; call++)
        sleepers[call] = start_thread(sleeps, (void *)call);
    usleep(20000);
}

static void wakes_sleepers(void)
{
    after_waiting();
    finished = true;
    CHECK(write(alarm_pipe[1], "", 1) == 1);
    for (int i = 0; i < 4; i++)
        CHECK(pthread_join(sleepers[i], NULL) == 0);
}

const struct scenario mask_scenarios[] = {{"signalfd-sigurg", reads_sigurg, NULL},
                                          {"signalfd-all", reads_everything, NULL},
                                          {"awaits-sigurg", waits_for_sigurg, NULL},
                                          {"awaits-raw", waits_behind_a_raw_mask, NULL},
                                          {"masked-waits", opens_signals_only_to_wait, NULL},
                                          {"signals-thread", signals_a_thread, NULL},
                                          {"old-calls", uses_old_calls, NULL},
                                          {"bequeaths", bequeaths_its_signals, NULL},
                                          {"inherits", checks_its_inheritance, NULL},
                                          {"sleepers", wakes_sleepers, start_sleepers},
                                          {0}};
