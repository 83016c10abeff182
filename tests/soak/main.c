/*
 * Samples the workers, and watches for hangs, lies and growth. A run is a number of legs, between
 * which the workers rest and the use of resources is measured.
 */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "base/recovery.h"
#include "runtime/sampler/reader.h"
#include "tests/soak/soak.h"

#define HANG_SECONDS 60
#define LEAST_SAMPLES 40000
#define LEAST_SECONDS 4

struct goal {
    bool by_time;
    double amount;
};

static atomic_bool resting, stopping;
static atomic_int workers_at_rest;
static uint64_t samples;

/* Set by --leak, to show that the soak finds a leak. */
static void (*plant_leak)(void);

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
    for (; !stopping; worker->rounds++) {
        worker->round();
        if (!resting)
            continue;
        workers_at_rest++;
        while (resting)
            usleep(2000);
        workers_at_rest--;
    }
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
        if (frame->source && !strstr(frame->source, "/churn.") && !strstr(frame->source, "fresh") &&
            !strstr(frame->source, "soak.toy") && !strstr(frame->source, "builtin"))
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
    if (plant_leak)
        plant_leak();
    for (int i = 0; i < WORKER_COUNT; i++)
        if ((uint32_t)workers[i].tid == sample->tid)
            check_sample(sample, &workers[i]);
    return 0;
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

static void watch(swv_sampler *sampler, useconds_t nap)
{
    alarm(2 * HANG_SECONDS); /* in case this thread hangs too */
    usleep(nap);
    REQUIRE(swv_sampler_drain(sampler, take_sample, NULL) == 0);
    check_progress();
}

/* The registry frees old records at a later change, once no capture can be reading them. */
static void settle_registry(void)
{
    static char stack[4096];
    REQUIRE(swv_fiber_register(stack, sizeof stack) == 0 && swv_fiber_unregister(stack) == 0);
}

/*
 * With the workers between rounds and the reader's tables empty, all that is left in memory should
 * be what was there the last time. The tables alone would vary by several MiB.
 */
static void measure_at_rest(swv_sampler *sampler, int leg)
{
    resting = true;
    while (workers_at_rest < WORKER_COUNT)
        watch(sampler, 2000);
    settle_registry();
    size_t usual = swvi_definitions_an_epoch;
    swvi_definitions_an_epoch = 0;
    for (int epoch = 0; epoch < 3; epoch++)
        watch(sampler, 0);
    swvi_definitions_an_epoch = usual;
    usage_measure(leg, samples);
    resting = false;
    while (workers_at_rest)
        watch(sampler, 2000);
}

/* One leg in three reads as in a host that has not turned fault recovery on. */
static void choose_reads(int leg)
{
    if (leg % 3 == 1)
        swvi_recovery->on_sigsegv = 0;
    else
        REQUIRE(swv_fault_recovery_install() == 0);
}

static void run(swv_sampler *sampler, struct goal goal)
{
    double start = now();
    for (int leg = 0; leg < LEGS; leg++) {
        choose_reads(leg);
        double share = (double)(leg + 1) / LEGS;
        /* On a busy machine, a run by time goes on until it has samples enough to show a leak. */
        while ((goal.by_time ? now() - start : (double)samples) < share * goal.amount ||
               (double)samples < share * LEAST_SAMPLES) {
            watch(sampler, 20000);
            REQUIRE(samples || now() - start < HANG_SECONDS);
        }
        measure_at_rest(sampler, leg);
    }
}

static void conclude(const swv_sampler_stats *stats, double seconds)
{
    printf("%" PRIu64 " samples in %.0f s; %" PRIu64 " periods lost%s\n\n", samples, seconds,
           stats->lost, stats->troubles & SWV_TROUBLE_NO_PERF ? "; perf events were refused" : "");
    puts("| Thread | Rounds | Samples | Interpreted | Truncated |\n|---|---|---|---|---|");
    for (const struct worker *worker = workers; worker < workers + WORKER_COUNT; worker++)
        printf("| %s | %" PRIu64 " | %" PRIu64 " | %" PRIu64 " | %" PRIu64 " |\n", worker->name,
               worker->rounds, worker->samples, worker->with_vm, worker->truncated);
    wild_conclude();
    usage_conclude();

    REQUIRE(!(stats->troubles & SWV_TROUBLE_CORRUPT));
    for (const struct worker *worker = workers; worker < workers + WORKER_COUNT; worker++)
        if (!worker->rounds || (worker->vm && worker->with_vm * 4 <= worker->samples))
            soak_fail("the %s thread did not run, or few of its samples are woven", worker->name);
}

static bool parse_arguments(int count, char **words, struct goal *goal)
{
    if (count == 5 && strcmp(words[3], "--leak") == 0)
        plant_leak = strcmp(words[4], "heap") == 0     ? leak_heap
                     : strcmp(words[4], "mapped") == 0 ? leak_mapped
                                                       : NULL;
    if (count != (plant_leak ? 5 : 3))
        return false;
    char *end;
    *goal = (struct goal){strcmp(words[1], "--seconds") == 0, strtod(words[2], &end)};
    return !*end && (goal->by_time || strcmp(words[1], "--samples") == 0) &&
           goal->amount >= (goal->by_time ? LEAST_SECONDS : LEAST_SAMPLES);
}

int main(int argc, char **argv)
{
    struct goal goal;
    if (!parse_arguments(argc, argv, &goal)) {
        fprintf(stderr,
                "usage: soak --samples N (%d or more) | --seconds N (%d or more)"
                " [--leak heap|mapped]\n",
                LEAST_SAMPLES, LEAST_SECONDS);
        return 2;
    }
    /* Huge pages would make resident memory move in steps of 2 MiB. */
    REQUIRE(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    REQUIRE(swv_crash_install(NULL) == 0);
    workers_prepare();
    wild_prepare();
    swv_sampler *sampler;
    swv_sampler_options options = {.size = sizeof options, .hz = SWV_MAX_HZ};
    REQUIRE(swv_sampler_start(&options, &sampler) == 0);
    double start = now();
    for (int i = 0; i < WORKER_COUNT; i++)
        REQUIRE(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    run(sampler, goal);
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
