/* soak --samples N | --seconds N: samples the workers, and watches for hangs, lies and growth. */
#include <dirent.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "tests/soak/soak.h"

#define HZ 10000
#define HANG_SECONDS 60

enum resource {
    RESIDENT_KIB,
    MAPPINGS,
    DESCRIPTORS,
    TIMERS,
    RESOURCE_COUNT
};

/* How far the least use in the last quarter may exceed that in the second. */
static const struct {
    const char *name;
    long slack;
} resources[RESOURCE_COUNT] = {
    {"resident KiB", 2048}, {"mappings", 24}, {"descriptors", 4}, {"timers", 4}};

/*
 * The reader's tables of frames grow to their limit of some 7 MiB over the first million samples.
 * A run whose second quarter begins before that is allowed this much more.
 */
#define FILLING_SAMPLES UINT64_C(1000000)
#define FILLING_KIB 7168

static atomic_bool stopping;
static uint64_t samples;
static long least[4][RESOURCE_COUNT];

void soak_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("soak: FAILED: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(1);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) static void *work(void *argument)
{
    struct worker *worker = argument;
    worker->tid = gettid();
    for (; !stopping; worker->rounds++)
        worker->round();
    return NULL;
}

static void fail_with_sample(const swv_sample *sample, const struct worker *worker, const char *why)
{
    swv_stack_print(sample->stack, STDERR_FILENO);
    soak_fail("a sample of the %s thread %s", worker->name, why);
}

static void check_sample(const swv_sample *sample, struct worker *worker)
{
    bool with_vm = false, with_root = false, running_script = false;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(sample->stack, frame));) {
        with_root |= frame->function_start == (uintptr_t)work;
        running_script |= frame->kind != SWV_KIND_NATIVE;
        if (frame->kind != SWV_KIND_INTERPRETED)
            continue;
        with_vm = true;
        if (!worker->vm || !frame->vm || strncmp(frame->vm, worker->vm, strlen(worker->vm)) != 0)
            fail_with_sample(sample, worker, "has a frame of another VM");
        if (frame->source && !strstr(frame->source, "churn.lua") &&
            !strstr(frame->source, "fresh") && !strstr(frame->source, "soak.toy") &&
            !strstr(frame->source, "builtin"))
            fail_with_sample(sample, worker, "has an invented source");
    }
    bool whole = sample->stack->end == SWV_END_ROOT;
    if (whole && !with_root && running_script)
        fail_with_sample(sample, worker, "is called whole, but lacks its root");
    worker->samples++;
    worker->with_vm += with_vm;
    worker->truncated += !whole && sample->stack->end != SWV_END_DEPTH;
}

static int take_sample(const swv_sample *sample, void *user)
{
    (void)user;
    samples++;
    for (int i = 0; i < WORKER_COUNT; i++)
        if ((uint32_t)workers[i].tid == sample->tid)
            check_sample(sample, &workers[i]);
    return 0;
}

static long count_lines(const char *path, const char *prefix, long *last_number)
{
    long count = 0;
    char line[4096];
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, prefix, strlen(prefix)) != 0)
            continue;
        count++;
        *last_number = strtol(line + strlen(prefix), NULL, 10);
    }
    if (file)
        fclose(file);
    return count;
}

/* A leak raises the floor, whatever the workers hold at any moment. */
static void measure(long floors[RESOURCE_COUNT])
{
    long use[RESOURCE_COUNT] = {0}, unused;
    REQUIRE(count_lines("/proc/self/status", "VmRSS:", &use[RESIDENT_KIB]) == 1);
    use[MAPPINGS] = count_lines("/proc/self/maps", "", &unused);
    use[TIMERS] = count_lines("/proc/self/timers", "ID:", &unused);
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    while (readdir(folder))
        use[DESCRIPTORS]++;
    closedir(folder);
    for (int i = 0; i < RESOURCE_COUNT; i++)
        if (!floors[i] || use[i] < floors[i])
            floors[i] = use[i];
}

static void check_progress(void)
{
    static uint64_t rounds[WORKER_COUNT];
    static double since[WORKER_COUNT];
    for (int i = 0; i < WORKER_COUNT; i++) {
        if (workers[i].rounds != rounds[i] || since[i] == 0) {
            rounds[i] = workers[i].rounds;
            since[i] = now();
        } else if (now() - since[i] > HANG_SECONDS) {
            swv_crash_dump_threads(STDERR_FILENO);
            soak_fail("the %s thread hangs", workers[i].name);
        }
    }
}

static void run(swv_sampler *sampler, bool by_time, double goal)
{
    double start = now(), done = 0;
    for (unsigned turn = 0; done < 1; turn++) {
        alarm(2 * HANG_SECONDS); /* in case this thread hangs too */
        usleep(20000);
        REQUIRE(swv_sampler_drain(sampler, take_sample, NULL) == 0);
        if (turn % 5 == 0)
            measure(least[(int)(done * 4)]);
        check_progress();
        REQUIRE(samples || now() - start < HANG_SECONDS);
        done = (by_time ? now() - start : (double)samples) / goal;
    }
}

static long slack_of(enum resource resource)
{
    bool filling = resource == RESIDENT_KIB && samples / 4 < FILLING_SAMPLES;
    return resources[resource].slack + (filling ? FILLING_KIB : 0);
}

static void conclude(const swv_sampler_stats *stats, double seconds)
{
    printf("%" PRIu64 " samples in %.0f s; %" PRIu64 " periods lost%s\n\n", samples, seconds,
           stats->lost, stats->troubles & SWV_TROUBLE_NO_PERF ? "; perf events were refused" : "");
    puts("| Thread | Rounds | Samples | Interpreted | Truncated |\n|---|---|---|---|---|");
    for (const struct worker *worker = workers; worker < workers + WORKER_COUNT; worker++)
        printf("| %s | %" PRIu64 " | %" PRIu64 " | %" PRIu64 " | %" PRIu64 " |\n", worker->name,
               worker->rounds, worker->samples, worker->with_vm, worker->truncated);
    puts("\n| Least use | Second quarter | Last quarter |\n|---|---|---|");
    for (int i = 0; i < RESOURCE_COUNT; i++)
        printf("| %s | %ld | %ld |\n", resources[i].name, least[1][i], least[3][i]);
    fflush(stdout);

    REQUIRE(!(stats->troubles & SWV_TROUBLE_CORRUPT));
    for (const struct worker *worker = workers; worker < workers + WORKER_COUNT; worker++)
        if (!worker->rounds || (worker->vm && worker->with_vm * 4 <= worker->samples))
            soak_fail("the %s thread did not run, or few of its samples are woven", worker->name);
    /* A sanitizer holds freed memory back, and checks for leaks itself. */
    for (int i = SANITIZED ? DESCRIPTORS : 0; i < RESOURCE_COUNT; i++)
        if (least[3][i] > least[1][i] + slack_of(i))
            soak_fail("the use of %s grows", resources[i].name);
}

int main(int argc, char **argv)
{
    bool by_time = argc == 3 && strcmp(argv[1], "--seconds") == 0;
    char *end = NULL;
    double goal =
        by_time || (argc == 3 && !strcmp(argv[1], "--samples")) ? strtod(argv[2], &end) : 0;
    if (!end || *end || !(goal >= (by_time ? 4 : 50000))) {
        fputs("usage: soak --samples N (50000 or more) | --seconds N (4 or more)\n", stderr);
        return 2;
    }
    REQUIRE(swv_crash_install(NULL) == 0);
    workers_prepare();
    swv_sampler *sampler;
    REQUIRE(swv_sampler_start(&(swv_sampler_options){.size = sizeof(swv_sampler_options), .hz = HZ},
                              &sampler) == 0);
    double start = now();
    for (int i = 0; i < WORKER_COUNT; i++)
        REQUIRE(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    run(sampler, by_time, goal);
    stopping = true;
    for (int i = 0; i < WORKER_COUNT; i++)
        pthread_join(workers[i].thread, NULL);
    swv_sampler_stats stats = {.size = sizeof stats};
    REQUIRE(swv_sampler_stats_get(sampler, &stats) == 0);
    swv_sampler_destroy(sampler);
    conclude(&stats, now() - start);
    puts("\nsoak: passed");
    return 0;
}
