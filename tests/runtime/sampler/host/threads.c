/* Scenarios of many threads, and of weights. */
#include "tests/runtime/sampler/host/host.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <threads.h>

static void burn_noted(const char *name)
{
    profile_this_thread();
    double start_ms = cpu_ms(CLOCK_THREAD_CPUTIME_ID);
    burn(200);
    note_cpu(name, cpu_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms);
}

static REAL_FRAME void *first_worker(void *unused)
{
    burn_noted("first_worker");
    return unused;
}

static REAL_FRAME int second_worker(void *unused)
{
    (void)unused;
    burn_noted("second_worker");
    return 0;
}

static void equal_threads(void)
{
    pthread_t first = start_thread(first_worker, NULL);
    thrd_t second;
    CHECK(thrd_create(&second, second_worker, NULL) == thrd_success);
    pthread_join(first, NULL);
    CHECK(thrd_join(second, NULL) == thrd_success);
}

static REAL_FRAME void reads_zeros(void)
{
    static char zeros[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    double start_ms = cpu_ms(CLOCK_THREAD_CPUTIME_ID);
    FOR_CPU_MS(300)
    CHECK(read(fd, zeros, sizeof zeros) > 0);
    note_cpu("reads_zeros", cpu_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms);
}

static REAL_FRAME void user_then_system(void)
{
    first_worker(NULL);
    reads_zeros();
}

static pthread_barrier_t all_started;

static REAL_FRAME void *one_of_many(void *unused)
{
    profile_this_thread();
    pthread_barrier_wait(&all_started);
    burn(3);
    return unused;
}

static void many_threads(void)
{
    pthread_barrier_init(&all_started, NULL, 500);
    run_threads(500, one_of_many);
}

static _Atomic long short_lives_us;

/* Each owes a period or none, by chance. At this length, the sum of 10,000 strays by about 1%. */
static REAL_FRAME void *short_life(void *unused)
{
    profile_this_thread();
    double start_ms = cpu_ms(CLOCK_THREAD_CPUTIME_ID);
    burn(0.4);
    short_lives_us += (long)(1000 * (cpu_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms));
    return unused;
}

static void run_short_threads(int count)
{
    for (int i = 0; i < count / 20; i++)
        run_threads(20, short_life);
    note_cpu("short_life", (double)short_lives_us / 1000);
    /* An embedded profiler may have found a few again while they were ending. */
    CHECK(count_lines("/proc/self/timers", "ID:") < 40);
    CHECK(count_perf_events() < 40);
    CHECK(count_lines("/proc/self/maps", "") < 1000);
}

static void short_threads(void)
{
    run_short_threads(10000);
}

static void fewer_short_threads(void)
{
    run_short_threads(1000);
}

static void no_more_timers(void)
{
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}) == 0);
    run_threads(8, short_life);
    burn(50);
}

static REAL_FRAME void *child_life(void *long_lived)
{
    profile_this_thread();
    if (long_lived)
        burn(20);
    else
        spin(300000);
    return NULL;
}

/* The time that its short threads leave unsampled must not be charged again in each child. */
static void forks_after_short_threads(void)
{
    double total_ms = 0;
    for (int i = 0; i < 10; i++) {
        for (int j = 0; j < 30; j++)
            run_threads(1, child_life);
        struct rusage usage;
        pid_t child = fork();
        if (child == 0)
            _exit(pthread_join(start_thread(child_life, &child), NULL));
        CHECK(wait4(child, NULL, 0, &usage) == child);
        total_ms += (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
    }
    note_cpu("children", total_ms);
}

/* Never says that it is there, and often sleeps through a tick. */
static REAL_FRAME void *naps(void *unused)
{
    double start_ms = cpu_ms(CLOCK_THREAD_CPUTIME_ID);
    usleep(100000);
    while (cpu_ms(CLOCK_THREAD_CPUTIME_ID) < start_ms + 10) {
        spin(3000000);
        usleep(2000);
    }
    short_lives_us += (long)(1000 * (cpu_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms));
    return unused;
}

static void napping_threads(void)
{
    run_threads(30, naps);
    note_cpu("naps", (double)short_lives_us / 1000);
}

static int volleys[4];

static REAL_FRAME void *rallies(void *side)
{
    const int *ours = &volleys[2 * (intptr_t)side], *theirs = &volleys[2 - 2 * (intptr_t)side];
    char ball = 0;
    profile_this_thread();
    FOR_CPU_MS(200)
    if (write(theirs[1], &ball, 1) != 1 || read(ours[0], &ball, 1) != 1)
        break;
    CHECK(count_perf_events() <= 2); /* the first thread's, and one other */
    close(theirs[1]);
    return NULL;
}

static void switches_often(void)
{
    CHECK(pipe(volleys) == 0 && pipe(volleys + 2) == 0);
    run_threads(2, rallies);
}

/* A process that is not sampled takes the CPU from this thread many times a period. */
static REAL_FRAME void is_preempted(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    pid_t parent = getpid(), rival = _Fork();
    CHECK(rival >= 0);
    while (!rival && getppid() == parent)
        usleep(20);
    if (!rival)
        _exit(0);
    burn(150);
    kill(rival, SIGKILL);
    waitpid(rival, NULL, 0);
}

static void blocks_briefly(void)
{
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    pthread_sigmask(SIG_BLOCK, &urgent, NULL);
    usleep(30000);
    pthread_sigmask(SIG_UNBLOCK, &urgent, NULL);
}

static void *idles(void *unused)
{
    pthread_barrier_wait(&all_started);
    pause();
    return unused;
}

static void start_idle_threads(int count)
{
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 * 1024);
    pthread_barrier_init(&all_started, NULL, (unsigned)count + 1);
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&thread, &small, idles, NULL) == 0);
    pthread_barrier_wait(&all_started);
    usleep(100000); /* for an embedded profiler to find them */
}

/* Neither a malloc arena for each thread, nor locked pages that nobody has touched. */
static void watches_its_memory(void)
{
    burn(40);
    usleep(100000);
    mlockall(MCL_FUTURE | MCL_ONFAULT);
    long size = status_kb("VmSize:"), locked = status_kb("VmLck:");
    start_idle_threads(20);
    CHECK(status_kb("VmSize:") - size < 20 * 2048);
    CHECK(status_kb("VmLck:") - locked < 20 * 256 || EMBEDDED); /* whose own thread allocates */
}

static void needs_a_timer_too(void)
{
    /* The limit counts all of the user's processes. */
    rlim_t limit = 2 * (rlim_t)status_kb("SigQ:") + 100;
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){limit, limit}) == 0);
    start_idle_threads((int)limit);
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
}

/* Six children each have threads enough for a quarter of the limit. Root becomes a user of its own.
 */
static void shares_timers_with_children(void)
{
    CHECK(geteuid() != 0 || setuid(50000 + (uid_t)getpid() % 10000) == 0);
    rlim_t limit = 2 * (rlim_t)status_kb("SigQ:") + 100;
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){limit, limit}) == 0);
    int ready[2], hold[2];
    char byte = 0;
    CHECK(pipe(ready) == 0 && pipe(hold) == 0);
    for (int i = 0; i < 6; i++) {
        if (fork() == 0) {
            close(hold[1]);
            start_idle_threads((int)limit / 4);
            _exit(write(ready[1], &byte, 1) != 1 || read(hold[0], &byte, 1) != 0);
        }
        CHECK(read(ready[0], &byte, 1) == 1);
    }
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
    close(hold[1]);
    while (wait(NULL) > 0)
        continue;
}

static void *burn_for_ever(void *unused)
{
    profile_this_thread();
    burn(1e6);
    return unused;
}

static void exits_while_sampling(void)
{
    for (int i = 0; i < 3; i++)
        start_thread(burn_for_ever, NULL);
    burn(30);
    profile_so_far();
    exit(0);
}

static REAL_FRAME void *stays_busy(void *unused)
{
    profile_this_thread();
    burn(150);
    return unused;
}

static pthread_t pool;

static void join_pool(void)
{
    CHECK(pthread_join(pool, NULL) == 0);
}

static void register_pool(void)
{
    CHECK(pthread_atfork(join_pool, NULL, NULL) == 0);
}

/* Before any constructor, so that it runs after the fork handler of a preloaded agent too. */
static void register_pool_early(int argc, char **argv, char **environment)
{
    (void)environment;
    if (argc == 2 && strcmp(argv[1], "fork-joins") == 0)
        register_pool();
}

__attribute__((used, section(".preinit_array"))) static void (*const early)(int, char **, char **) =
    register_pool_early;

static void fork_joins_threads(void)
{
    pool = start_thread(stays_busy, NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    wait_for_success(child);
}

/* The C library has every thread take a signal of its own for this, on the alternate stack. */
static void changes_user_often(void)
{
    pthread_t busy = start_thread(stays_busy, NULL);
    while (pthread_tryjoin_np(busy, NULL)) {
        CHECK(seteuid(geteuid()) == 0);
        usleep(100);
    }
}

static void *waits_for_cancel(void *unused)
{
    profile_this_thread();
    pthread_barrier_wait(&all_started);
    for (;;)
        pause();
    return unused;
}

static void cancels_threads(void)
{
    pthread_barrier_init(&all_started, NULL, 2);
    for (int i = 0; i < 100; i++) {
        pthread_t thread = start_thread(waits_for_cancel, NULL);
        pthread_barrier_wait(&all_started);
        CHECK(usleep(3000) == 0);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
    }
}

static REAL_FRAME void waits_for_all_signals(void)
{
    sigset_t all;
    int number;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    ualarm(50000, 0);
    CHECK(sigwait(&all, &number) == 0 && number == SIGALRM);
}

const struct scenario thread_scenarios[] = {{"fork-joins", fork_joins_threads, NULL},
                                            {"seteuid", changes_user_often, NULL},
                                            {"cancel", cancels_threads, NULL},
                                            {"sigwait", waits_for_all_signals, NULL},
                                            {"equal-threads", equal_threads, NULL},
                                            {"user-then-system", user_then_system, NULL},
                                            {"many-threads", many_threads, NULL},
                                            {"short-threads", short_threads, NULL},
                                            {"fewer-short-threads", fewer_short_threads, NULL},
                                            {"fork-after-threads", forks_after_short_threads, NULL},
                                            {"naps", napping_threads, NULL},
                                            {"switches", switches_often, NULL},
                                            {"preempted", is_preempted, NULL},
                                            {"blocks-briefly", blocks_briefly, NULL},
                                            {"memory", watches_its_memory, NULL},
                                            {"own-timer", needs_a_timer_too, NULL},
                                            {"shared-timers", shares_timers_with_children, NULL},
                                            {"no-more-timers", no_more_timers, NULL},
                                            {"exit", exits_while_sampling, NULL},
                                            {0}};
