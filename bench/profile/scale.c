/*
 * Time and memory of `stackweave report` and `export` on large recordings.
 * Usage: bench_profile_scale [SAMPLES [PERCENT_NEW]]; with no SAMPLES, a standard set, which
 * to stay short gives ten million samples to the first two commands only.
 */
#include "base/util.h"
#include "profile/model.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FUNCTION_COUNT = 2000,
    LINES_EACH = 8,
    THREAD_COUNT = 4,
    MEAN_DEPTH = 30,
    MAX_NEW_FRAMES = 5
};

static const char *const jobs[][3] = {
    {"report"},
    {"export", "--format", "pprof"},
    {"report", "--tree"},
    {"report", "--callers", "function_1"},
    {"export", "--format", "folded"},
    {"export", "--format", "html"},
    {"export", "--format", "gecko"},
    {"export", "--format", "speedscope"},
};

struct shape {
    uint32_t samples, percent_new; /* of samples whose stack has not been seen before */
    size_t job_count;
};

struct cost {
    double seconds, megabytes;
};

static uint32_t below(uint32_t limit)
{
    static uint64_t seed;
    return (uint32_t)(swvi_hash(0, ++seed) % limit);
}

static uint32_t add_string(swv_profile *profile, const char *prefix, uint32_t number,
                           const char *suffix)
{
    char text[64];
    int length = snprintf(text, sizeof text, "%s%u%s", prefix, number, suffix);
    return swvi_texts_intern(&profile->tables[STRINGS], text, (size_t)length);
}

static void add_frames(swv_profile *profile)
{
    for (uint32_t i = 1; i <= FUNCTION_COUNT; i++) {
        bool is_script = i % 2;
        struct function function = {.first_line = 10 * i,
                                    .flags = is_script ? SWV_FRAME_NAME_HINT : 0};
        function.name = add_string(profile, "function_", i, "");
        function.source = add_string(profile, "/src/file", i % 100, is_script ? ".lua" : ".c");
        swvi_rows_append(&profile->tables[FUNCTIONS], &function);
        for (uint32_t line = 10 * i; line < 10 * i + LINES_EACH; line++)
            swvi_rows_append(&profile->tables[FRAMES],
                             &(struct frame){.pc = is_script ? 0 : 0x400000 + 16 * line,
                                             .function = i,
                                             .line = line,
                                             .kind = is_script});
    }
}

/* Leaves an older stack by a few returns, then makes a few calls. */
static uint32_t add_stack(swv_profile *profile)
{
    uint32_t number = 1 + below(count_of(profile, STACKS) - 1);
    while (stack_at(profile, number)->depth > MEAN_DEPTH + 2 * below(MAX_NEW_FRAMES))
        number = stack_at(profile, number)->parent;
    uint32_t depth = stack_at(profile, number)->depth;
    uint32_t calls =
        1 + below(MAX_NEW_FRAMES) + (depth < MEAN_DEPTH - 10 ? MEAN_DEPTH - 10 - depth : 0);
    while (calls--) {
        struct stack stack = {number, 1 + below(FUNCTION_COUNT * LINES_EACH), (uint16_t)++depth,
                              SWV_END_ROOT, 0};
        number = swvi_rows_append(&profile->tables[STACKS], &stack);
    }
    return number;
}

static int write_recording(const char *path, struct shape shape)
{
    swv_profile *profile = swvi_profile_create();
    if (!profile)
        return 1;
    profile->run.period_ns = 1000000;
    add_frames(profile);
    swvi_rows_append(&profile->tables[STACKS], &(struct stack){.end = SWV_END_ROOT});
    for (uint32_t i = 1; i <= THREAD_COUNT; i++)
        swvi_rows_append(&profile->tables[THREADS], &(struct thread){.pid = 1, .tid = i});
    for (uint32_t i = 0; i < shape.samples; i++) {
        struct sample sample = {.time_ns = i * UINT64_C(250000) + below(1000), .weight = 1};
        if (!i || below(100) < shape.percent_new) {
            sample.stack = add_stack(profile);
            sample.activity = below(ACTIVITY_UNKNOWN);
            sample.thread = 1 + below(THREAD_COUNT);
        } else {
            const struct sample *older = sample_at(profile, 1 + below(i));
            sample.stack = older->stack;
            sample.activity = older->activity;
            sample.thread = older->thread;
        }
        swvi_rows_append(&profile->tables[SAMPLES], &sample);
    }
    return profile->error || swv_profile_save(profile, path, NULL, NULL) < 0;
}

static struct cost wait_for(pid_t child)
{
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status != 0) {
        fputs("a step of the benchmark failed\n", stderr);
        exit(1);
    }
    return (struct cost){(double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                             (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6,
                         (double)usage.ru_maxrss * 1024 / 1e6};
}

/* Even the recording is made by a child, since children inherit their parent's peak memory. */
static void measure(const char *path, struct shape shape, struct cost *costs)
{
    pid_t child = fork();
    if (child == 0)
        _exit(write_recording(path, shape));
    wait_for(child);
    for (size_t i = 0; i < shape.job_count; i++) {
        child = fork();
        if (child == 0) {
            dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
            execl(STACKWEAVE_COMMAND, "stackweave", jobs[i][0], path, jobs[i][1], jobs[i][2], NULL);
            _exit(127);
        }
        costs[i] = wait_for(child);
    }
}

int main(int argc, char **argv)
{
    enum {
        ALL = ARRAY_LENGTH(jobs)
    };
    struct shape shapes[] = {{1000000, 20, ALL}, {10000000, 20, 2}};
    size_t count = argc > 1 ? 1 : ARRAY_LENGTH(shapes);
    if (argc > 1)
        shapes[0] =
            (struct shape){(uint32_t)atol(argv[1]), argc > 2 ? (uint32_t)atol(argv[2]) : 20, ALL};

    char path[] = "/tmp/stackweave-bench-XXXXXX.swv";
    if (mkstemps(path, strlen(".swv")) < 0)
        return 1;
    struct cost costs[ARRAY_LENGTH(shapes)][ARRAY_LENGTH(jobs)];
    for (size_t i = 0; i < count; i++)
        measure(path, shapes[i], costs[i]);
    unlink(path);

    printf("| Command |");
    for (size_t i = 0; i < count; i++)
        printf(" %g million samples, %u%% new |", shapes[i].samples / 1e6, shapes[i].percent_new);
    printf("\n|---|%.*s\n", 4 * (int)count, "---|---|");
    for (size_t job = 0; job < ARRAY_LENGTH(jobs); job++) {
        printf("| `%s", jobs[job][0]);
        for (size_t word = 1; word < 3 && jobs[job][word]; word++)
            printf(" %s", jobs[job][word]);
        printf("` |");
        for (size_t i = 0; i < count; i++) {
            if (job >= shapes[i].job_count) {
                printf(" |");
                continue;
            }
            printf(" %.2f s", costs[i][job].seconds);
            if (shapes[i].samples != shapes[0].samples)
                printf(" (%.1fx)", costs[i][job].seconds / costs[0][job].seconds);
            printf(", %.0f MB |", costs[i][job].megabytes);
        }
        putchar('\n');
    }
    return 0;
}
