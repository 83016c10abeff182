/*
 * Usage: bench_waiting STACKWEAVE [SECONDS]
 *
 * What the wall clock costs a program whose threads all wait, in CPU time of the program and the
 * recorder together; and how long its waits last. It runs itself as that program.
 */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"

#define STACK_BYTES ((size_t)256 * 1024)

static void *idle(void *unused)
{
    poll(NULL, 0, -1);
    return unused;
}

/* Ours, and that of the parent: the recorder, or else the benchmark, which only waits. */
static uint64_t cpu_ns(void)
{
    clockid_t parents;
    if (clock_getcpuclockid(getppid(), &parents))
        exit(1);
    return swvi_clock_ns(CLOCK_PROCESS_CPUTIME_ID) + swvi_clock_ns(parents);
}

static void print_lap(uint64_t *start_ns)
{
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    printf(" %.1f |", (double)(now_ns - *start_ns) / 1e6);
    *start_ns = now_ns;
}

static void time_waits(void)
{
    int set = epoll_create1(0);
    uint64_t start_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    nanosleep(&(struct timespec){.tv_nsec = 500000000}, NULL);
    print_lap(&start_ns);
    poll(NULL, 0, 500);
    print_lap(&start_ns);
    select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 500000});
    print_lap(&start_ns);
    epoll_wait(set, &(struct epoll_event){0}, 1, 500);
    print_lap(&start_ns);
}

/* The timed waits come first, so the threads' start is over when the cost is measured. */
static int be_the_program(long threads, long seconds)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (pthread_t thread; threads > 0; threads--)
        if (pthread_create(&thread, &attributes, idle, NULL))
            return 1;
    time_waits();
    uint64_t start_ns = swvi_clock_ns(CLOCK_MONOTONIC), start_cpu_ns = cpu_ns();
    sleep((unsigned)seconds);
    printf(" %.1f%% |\n", 100 * (double)(cpu_ns() - start_cpu_ns) /
                              (double)(swvi_clock_ns(CLOCK_MONOTONIC) - start_ns));
    return 0;
}

static int run(const char *const *arguments)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        _exit(execv(arguments[0], (char *const *)arguments));
    int status;
    return child < 0 || waitpid(child, &status, 0) != child || status != 0;
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "--program") == 0)
        return be_the_program(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
    if (argc < 2) {
        fputs("usage: bench_waiting STACKWEAVE [SECONDS]\n", stderr);
        return 2;
    }
    static const struct {
        const char *threads, *hz;
    } rows[] = {{"500", NULL}, {"500", "100"}, {"500", "1000"}, {"10", "100"}, {"10", "1000"}};
    const char *seconds = argc > 2 ? argv[2] : "10";
    char output[] = "/tmp/bench_waiting-XXXXXX.swv";
    close(mkstemps(output, 4));
    puts("| Idle threads | `--wall -F` | `nanosleep` | `poll` | `select` | `epoll_wait` | Of a "
         "core |\n"
         "|--:|--:|--:|--:|--:|--:|--:|");
    int failed = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(rows) && !failed; i++) {
        const char *alone[] = {argv[0], "--program", rows[i].threads, seconds, NULL};
        const char *recorded[] = {
            argv[1], "record",    "--wall",        "-q",    "-F", rows[i].hz, "-o", output, "--",
            argv[0], "--program", rows[i].threads, seconds, NULL};
        printf("| %s | %s |", rows[i].threads, rows[i].hz ? rows[i].hz : "alone");
        failed = run(rows[i].hz ? recorded : alone);
        unlink(output);
    }
    return failed;
}
