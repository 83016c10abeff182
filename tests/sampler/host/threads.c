/* Scenarios of many threads, and of weights. */
#include "tests/sampler/host/host.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <threads.h>

static REAL_FRAME void *first_worker(void *unused)
{
    profile_this_thread();
    burn(200);
    return unused;
}

static REAL_FRAME int second_worker(void *unused)
{
    (void)unused;
    profile_this_thread();
    burn(200);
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
    FOR_CPU_MS(300)
    CHECK(read(fd, zeros, sizeof zeros) > 0);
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

static REAL_FRAME void *short_life(void *unused)
{
    profile_this_thread();
    spin(100000);
    return unused;
}

static long count_lines(const char *path, const char *part)
{
    FILE *file = fopen(path, "r");
    long count = 0;
    for (char line[512]; file && fgets(line, sizeof line, file);)
        count += strstr(line, part) != NULL;
    if (file)
        fclose(file);
    return count;
}

static void short_threads(void)
{
    for (int i = 0; i < (SANITIZED ? 100 : 500); i++)
        run_threads(20, short_life);
    /* An embedded profiler may have found a few again while they were ending. */
    CHECK(count_lines("/proc/self/timers", "ID:") < 40);
    CHECK(count_lines("/proc/self/maps", "perf_event") < 40);
    CHECK(count_lines("/proc/self/maps", "") < 1000);
}

static void no_more_timers(void)
{
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}) == 0);
    run_threads(8, short_life);
    burn(50);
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
    for (;;)
        pause();
    return unused;
}

static void cancels_threads(void)
{
    for (int i = 0; i < 100; i++) {
        pthread_t thread = start_thread(waits_for_cancel, NULL);
        usleep(300);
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
                                            {"no-more-timers", no_more_timers, NULL},
                                            {"exit", exits_while_sampling, NULL},
                                            {0}};
