/* Scenarios in which the host blocks, awaits or sends the signal that we use too. */
#include "tests/runtime/sampler/host/host.h"

#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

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

/* Nearly all of this is system time, so many ticks come as the thread enters its wait. */
static void waits_for_one_alarm_after_another(void)
{
    sigset_t before = block(only(SIGALRM));
    FOR_CPU_MS(100)
    {
        for (int i = 0; i < 100; i++) {
            sig_atomic_t count = handled;
            CHECK(kill(getpid(), SIGALRM) == 0);
            CHECK(sigsuspend(&before) < 0 && errno == EINTR && handled == count + 1);
        }
    }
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
    waits_for_one_alarm_after_another();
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
    CHECK(number == SIGURG && info->si_pid == getpid());
    CHECK(handled % 2 ? info->si_code == SI_QUEUE && info->si_int == handled
                      : info->si_code == SI_TKILL);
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
        CHECK(sem_wait(&may_send) == 0);
        CHECK((i % 2 ? pthread_sigqueue(thread, SIGURG, (union sigval){.sival_int = i})
                     : pthread_kill(thread, SIGURG)) == 0);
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

static void checks_that_sigurg_is_ignored(void)
{
    CHECK(signal(SIGURG, SIG_DFL) == SIG_IGN);
    checks_its_inheritance();
}

static void bequeaths_its_signals(void)
{
    /* The embedded profiler has a thread, for whose sake a spawn keeps our SIGURG handler. */
    char *const arguments[] = {"host", EMBEDDED ? "inherits" : "inherits-ignored", NULL};
    burn(30);
    signal(SIGFPE, SIG_IGN);
    signal(SIGURG, SIG_IGN);
    block(everything());
    pid_t child;
    CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ) == 0);
    wait_for_success(child);
    if ((child = fork()) == 0)
        _exit(execl("/proc/self/exe", "host", "inherits-ignored", (char *)NULL));
    wait_for_success(child);
    /* Only the agent stands in front of `syscall`. */
    if (!EMBEDDED) {
        if ((child = fork()) == 0)
            _exit((int)syscall(SYS_execve, "/proc/self/exe", arguments, environ));
        wait_for_success(child);
    }
    after_waiting();
}

static sigjmp_buf target;

static void jumps(int number)
{
    siglongjmp(target, number);
}

static void *finds_sigurg_open(void *unused)
{
    sigset_t mask = block(only(SIGTERM));
    CHECK(!sigismember(&mask, SIGURG));
    return unused;
}

static void checks_that_sigurg_is_open(void)
{
    finds_sigurg_open(NULL);
    _exit(0);
}

static void starts_children(int number)
{
    (void)number;
    char *const arguments[] = {"host", "inherits-open", NULL};
    pid_t child;
    CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ) == 0);
    wait_for_success(child);
    if ((child = fork()) == 0)
        _exit(execv("/proc/self/exe", arguments));
    wait_for_success(child);
    run_threads(1, finds_sigurg_open);
}

/* We block SIGURG for as long as these handlers are on the host's alternate stack. */
static void bequeaths_from_a_handler(void)
{
    stack_t stack = guarded_stack(100 << 10);
    struct sigaction action = {.sa_handler = starts_children, .sa_flags = SA_ONSTACK | SA_NODEFER};
    CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0);
    action.sa_handler = jumps;
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    if (!sigsetjmp(target, 0))
        raise(SIGUSR1);
    starts_children(0);
    after_waiting();
}

static volatile char *forbidden;

static void allows_the_access(int number)
{
    (void)number;
    CHECK(mprotect((void *)forbidden, 1, PROT_READ | PROT_WRITE) == 0);
}

static void faults(int number)
{
    (void)number;
    sigset_t mask = block(only(SIGTERM));
    CHECK(!sigismember(&mask, SIGSEGV) && !sigismember(&mask, SIGBUS));
    CHECK(mprotect((void *)forbidden, 1, PROT_NONE) == 0);
    *forbidden = 1;
}

static void faults_behind_masks(void)
{
    forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = allows_the_access}, NULL) == 0);
    int status;
    pid_t child = fork();
    if (child == 0) {
        block(everything());
        *forbidden = 1;
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);

    /* This handler's mask looks like one in which we hold signals open. */
    struct sigaction action = {.sa_handler = faults, .sa_mask = everything()};
    const int open[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGURG, SIGQUIT};
    for (size_t i = 0; i < sizeof open / sizeof *open; i++)
        sigdelset(&action.sa_mask, open[i]);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    sigset_t before = block(everything());
    CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0 && raise(SIGUSR1) == 0);
    if (!sigsetjmp(target, 1)) {
        block(everything());
        jumps(1);
    }
    CHECK(raise(SIGUSR1) == 0);
}

static void jumps_between_masks(void)
{
    sigset_t sigurg = only(SIGURG);
    block(sigurg);
    int fd = signalfd(-1, &sigurg, SFD_NONBLOCK);
    if (!sigsetjmp(target, 1)) {
        pthread_sigmask(SIG_UNBLOCK, &sigurg, NULL);
        burn(15);
        jumps(1);
    }
    reads_nothing(&fd);
    pthread_sigmask(SIG_UNBLOCK, &sigurg, NULL);
    if (!sigsetjmp(target, 1)) {
        block(sigurg);
        jumps(1);
    }
    after_waiting();
}

static volatile sig_atomic_t resizes;

static void count_resize(int number)
{
    resizes += number == SIGWINCH;
}

/* Each burns for a time of its own, so that the compiler does not merge them. */
static REAL_FRAME void with_latch(void)
{
    burn(8);
}

static REAL_FRAME void *in_latched_thread(void *unused)
{
    burn(40);
    return unused;
}

static REAL_FRAME void after_latched_jump(void)
{
    burn(41);
}

static REAL_FRAME void with_resize_handler(void)
{
    burn(42);
}

/* As PostgreSQL does: SIGURG is never open, and at times nothing is. */
static REAL_FRAME void uses_latches(void)
{
    sigset_t sigurg = only(SIGURG), all = everything(), pending;
    struct signalfd_siginfo info;
    block(all);
    int fd = signalfd(-1, &sigurg, SFD_NONBLOCK);
    for (int i = 0; i < 6; i++) {
        sigprocmask(SIG_SETMASK, &sigurg, NULL);
        CHECK(kill(getpid(), SIGURG) == 0 && raise(SIGWINCH) == 0);
        with_latch();
        CHECK(read(fd, &info, sizeof info) == sizeof info && info.ssi_code == SI_USER);
        CHECK(read(fd, &info, sizeof info) < 0);
        sigprocmask(SIG_SETMASK, &all, NULL);
        burn(5);
        CHECK(sigpending(&pending) == 0 && sigisemptyset(&pending));
    }
    sigprocmask(SIG_SETMASK, &sigurg, NULL);
    CHECK(pthread_join(start_thread(in_latched_thread, NULL), NULL) == 0);
    if (!sigsetjmp(target, 1)) {
        block(all);
        jumps(1);
    }
    after_latched_jump();
    CHECK(signal(SIGWINCH, count_resize) == SIG_DFL && raise(SIGWINCH) == 0);
    with_resize_handler();
    CHECK(resizes == 1);
    sigprocmask(SIG_UNBLOCK, &sigurg, NULL);
    block(only(SIGWINCH));
    after_waiting();
    CHECK(sigpending(&pending) == 0 && sigisemptyset(&pending));
}

static void discards_by_ignoring(void)
{
    block(only(SIGURG));
    CHECK(raise(SIGURG) == 0 && kill(getpid(), SIGURG) == 0 && sigurg_is_pending());
    CHECK(signal(SIGURG, SIG_IGN) == SIG_DFL && !sigurg_is_pending());
    CHECK(raise(SIGURG) == 0 && sigurg_is_pending());
    CHECK(signal(SIGURG, SIG_DFL) == SIG_IGN && !sigurg_is_pending());
}

static void *keeps_its_sigurg(void *step)
{
    sigset_t all = everything();
    siginfo_t info;
    pthread_barrier_wait(step);
    while (!sigurg_is_pending())
        spin(1000);
    pthread_barrier_wait(step);
    pthread_barrier_wait(step);
    CHECK(sigtimedwait(&all, &info, &no_time) == SIGURG && info.si_int == 7);
    return NULL;
}

static void queues_to_a_thread(void)
{
    pthread_barrier_t step;
    pthread_barrier_init(&step, NULL, 2);
    block(everything());
    pthread_t thread = start_thread(keeps_its_sigurg, &step);
    pthread_barrier_wait(&step);
    CHECK(pthread_sigqueue(thread, SIGURG, (union sigval){.sival_int = 7}) == 0);
    pthread_barrier_wait(&step);
    after_waiting();
    CHECK(!sigurg_is_pending());
    pthread_barrier_wait(&step);
    CHECK(pthread_join(thread, NULL) == 0);
}

static void *waits_undisturbed(void *fd)
{
    struct epoll_event event = {.events = EPOLLIN};
    int epoll = epoll_create1(0);
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, *(int *)fd, &event) == 0);
    CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
    return NULL;
}

/* The signals come from another process, so that some find the main thread in a sample. */
static void ignores_signals(void)
{
    int fds[2];
    pid_t parent = getpid();
    signal(SIGHUP, SIG_IGN);
    CHECK(pipe(fds) == 0);
    pthread_t waiter = start_thread(waits_undisturbed, fds);
    burn(30);
    pid_t sender = _Fork();
    if (sender == 0) {
        usleep(10000); /* until the fork has returned */
        while (getppid() == parent && kill(parent, SIGWINCH) == 0)
            kill(parent, SIGHUP);
        _exit(0);
    }
    after_waiting();
    after_waiting();
    CHECK(sender > 0 && kill(sender, SIGKILL) == 0 && waitpid(sender, NULL, 0) == sender);
    CHECK(write(fds[1], "", 1) == 1 && pthread_join(waiter, NULL) == 0);

    /* A handler must not break into a sample, whose mask the kernel holds as that of SIGURG. */
    struct {
        uintptr_t handler, flags, restorer;
        uint64_t mask;
    } action;
    signal(SIGWINCH, count_signal);
    CHECK(syscall(SYS_rt_sigaction, SIGURG, NULL, &action, sizeof action.mask) == 0);
    CHECK(!action.handler || (action.mask & 1U << (SIGWINCH - 1)));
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
                                          {"latches", uses_latches, NULL},
                                          {"signalfd-all", reads_everything, NULL},
                                          {"awaits-sigurg", waits_for_sigurg, NULL},
                                          {"awaits-raw", waits_behind_a_raw_mask, NULL},
                                          {"masked-waits", opens_signals_only_to_wait, NULL},
                                          {"signals-thread", signals_a_thread, NULL},
                                          {"old-calls", uses_old_calls, NULL},
                                          {"bequeaths", bequeaths_its_signals, NULL},
                                          {"inherits", checks_its_inheritance, NULL},
                                          {"bequeaths-open", bequeaths_from_a_handler, NULL},
                                          {"inherits-ignored", checks_that_sigurg_is_ignored, NULL},
                                          {"inherits-open", checks_that_sigurg_is_open, NULL},
                                          {"blocked-faults", faults_behind_masks, NULL},
                                          {"jumps-between-masks", jumps_between_masks, NULL},
                                          {"discards", discards_by_ignoring, NULL},
                                          {"queues-to-thread", queues_to_a_thread, NULL},
                                          {"ignores", ignores_signals, NULL},
                                          {"sleepers", wakes_sleepers, start_sleepers},
                                          {0}};
