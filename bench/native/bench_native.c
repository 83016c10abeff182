/*
 * Native walks beside their peers. `bench_native` prints the main table; `bench_native all` adds
 * other depths and a second thread.
 */
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

#include <stackweave/stackweave.h>

#include "base/util.h"
#include "bench/native/sites.h"
#include "bench/timing.h"

#define MAX_FRAMES 256
#define ROUNDS 9
#define ROUND_NS 4e6
#define COLD_RUNS 21

/* Taken from their own libraries by name, because libunwind defines both as well. */
static int (*glibc_backtrace)(void **pcs, int max);
static __typeof__(_Unwind_Backtrace) *libgcc_backtrace;
static __typeof__(_Unwind_GetIP) *libgcc_pc;

static __thread void *pcs[MAX_FRAMES];
static __thread swv_native_frame frames[MAX_FRAMES];
static __thread int count;

static int by_nothing(void)
{
    return 0;
}

static int by_swv_backtrace(void)
{
    return count = swv_backtrace(pcs, MAX_FRAMES);
}

static int by_swv_unwind(void)
{
    return count = swv_unwind(NULL, frames, MAX_FRAMES);
}

static int by_swv_capture(void)
{
    static __thread char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES)];
    const swv_capture_options options = {.size = sizeof options, .flags = SWV_CAPTURE_NATIVE_ONLY};
    const swv_stack *stack;
    return count = swv_capture(NULL, &options, buffer, sizeof buffer, &stack);
}

static int by_unw_backtrace(void)
{
    return count = unw_backtrace(pcs, MAX_FRAMES);
}

static int by_unw_step(void)
{
    unw_context_t context;
    unw_cursor_t cursor;
    int found = 0;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    do
        unw_get_reg(&cursor, UNW_REG_IP, (unw_word_t *)&pcs[found++]);
    while (found < MAX_FRAMES && unw_step(&cursor) > 0);
    return count = found;
}

static int by_glibc(void)
{
    return count = glibc_backtrace(pcs, MAX_FRAMES);
}

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *found)
{
    pcs[(*(int *)found)++] = (void *)libgcc_pc(context);
    return _URC_NO_REASON;
}

static int by_libgcc(void)
{
    int found = 0;
    libgcc_backtrace(note_frame, &found);
    return count = found;
}

/* It stops at the first frame of the chain, so it has the frames under that for free. */
static __thread int chain_depth;

static int by_frame_pointer(void)
{
    void **record = __builtin_frame_address(0);
    int found = 0;
    for (int left = chain_depth; left >= 0; left--, record = record[0])
        pcs[found++] = record[1];
    return count = found;
}

static const struct method {
    const char *name;
    int (*walk)(void);
} methods[] = {{"swv_backtrace", by_swv_backtrace}, {"swv_unwind", by_swv_unwind},
               {"swv_capture", by_swv_capture},     {"unw_backtrace", by_unw_backtrace},
               {"unw_step", by_unw_step},           {"backtrace", by_glibc},
               {"_Unwind_Backtrace", by_libgcc},    {"frame pointers", by_frame_pointer}};

static const struct method nothing = {"", by_nothing};

#define METHODS ARRAY_LENGTH(methods)
enum {
    SWV_BACKTRACE,
    SWV_UNWIND,
    SWV_CAPTURE,
    UNW_BACKTRACE,
    UNW_STEP
};

enum stacks {
    REPEATED,
    DISJOINT, /* taken in turn, and between them they use each call site once */
    RANDOM    /* a site's caller differs from one walk to the next */
};

struct scene {
    const char *name;
    int frames; /* of a repeated stack; others have this many sites, and a few frames around them */
    enum stacks stacks;
    bool cold, in_module;
    int threads;
    double ns[METHODS];
};

static site_fn *const *module_sites;

/* The walk runs `repeats` times at the end of each chain. */
static NOINLINE double time_chains(const struct scene *scene, const struct method *method,
                                   int chains, int repeats)
{
    bool records = method->walk == by_frame_pointer;
    struct chain chain = {.sites = records            ? fp_sites
                                   : scene->in_module ? module_sites
                                                      : plain_sites,
                          .walk = method->walk,
                          .repeats = repeats,
                          .stride = STRIDE};
    unsigned site = 0;
    double start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < chains; i++, site += (unsigned)chain_depth) {
        if (scene->stacks == RANDOM)
            chain.stride = (unsigned)swvi_hash(0, (uint64_t)i) | 1;
        site_of(&chain, site)(&chain, site, chain_depth);
    }
    return clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
}

/* Building a varied chain costs as much as a fast walk, so that time is measured and taken off. */
static double time_walk(const struct scene *scene, const struct method *method, int times)
{
    if (scene->stacks == REPEATED)
        return time_chains(scene, method, 1, times) / times;
    return (time_chains(scene, method, times, 1) - time_chains(scene, &nothing, times, 1)) / times;
}

/* The first walk of a new process, whose caches are empty and whose pages are not yet mapped in. */
static double time_first_walk(const struct scene *scene, size_t method)
{
    double ns[COLD_RUNS];
    char command[64], line[64];
    snprintf(command, sizeof command, "/proc/%d/exe first %zu %d", getpid(), method, scene->frames);
    for (int run = 0; run < COLD_RUNS; run++) {
        FILE *child = popen(command, "r");
        ns[run] = fgets(line, sizeof line, child) ? strtod(line, NULL) : 0;
        pclose(child);
    }
    return median(ns, COLD_RUNS);
}

static void print_first_walk(const struct method *method, int frame_count)
{
    const struct scene scene = {0};
    chain_depth = frame_count - 7; /* the walk, its loop, two more of ours and three of libc's */
    time_chains(&scene, &nothing, 1, 1);
    printf("%f\n", time_chains(&scene, method, 1, 1));
}

static void *measure(void *data)
{
    struct scene *scene = data;
    double ns[METHODS][ROUNDS];
    int times[METHODS];
    chain_depth = 1;
    time_chains(scene, &methods[SWV_BACKTRACE], 1, 1);
    int around = count - 1;
    chain_depth = scene->stacks == REPEATED ? scene->frames - around : scene->frames;
    for (size_t m = 0; m < METHODS; m++) {
        time_chains(scene, &methods[m], SITES / chain_depth + 1, 1);
        if (m <= UNW_STEP && count != chain_depth + around)
            fprintf(stderr, "%s found %d frames, not %d\n", methods[m].name, count,
                    chain_depth + around);
        times[m] = (int)(ROUND_NS / (time_chains(scene, &methods[m], 100, 1) / 100)) + 1;
    }
    for (int round = 0; round < ROUNDS; round++)
        for (size_t m = 0; m < METHODS; m++)
            ns[m][round] = time_walk(scene, &methods[m], times[m]);
    for (size_t m = 0; m < METHODS; m++)
        scene->ns[m] = median(ns[m], ROUNDS);
    return NULL;
}

static void run(struct scene scene)
{
    struct scene scenes[2] = {scene, scene};
    pthread_t threads[2];
    for (size_t m = 0; scene.cold && m < METHODS; m++)
        scenes->ns[m] = time_first_walk(&scene, m);
    for (int i = 0; i < scene.threads; i++)
        pthread_create(&threads[i], NULL, measure, &scenes[i]);
    for (int i = 0; i < scene.threads; i++)
        pthread_join(threads[i], NULL);
    printf("| %s | %d |", scene.name, scene.frames);
    /* A frame-pointer walk takes less than the error in what is taken off for building a chain. */
    for (size_t m = 0; m < METHODS; m++)
        if (scene.stacks != REPEATED && methods[m].walk == by_frame_pointer)
            printf(" |");
        else
            printf(" %.0f |", scenes->ns[m]);
    double peer = scenes->ns[scene.cold ? UNW_STEP : UNW_BACKTRACE];
    printf(" %.1f×, %.1f× `%s` |\n", peer / scenes->ns[SWV_BACKTRACE],
           peer / scenes->ns[SWV_UNWIND], methods[scene.cold ? UNW_STEP : UNW_BACKTRACE].name);
    fflush(stdout);
}

static void print_header(void)
{
    printf("| ns a walk | Frames |");
    for (size_t m = 0; m < METHODS; m++)
        printf(" %s |", methods[m].name);
    printf(" The first two, as fast as |\n|---|--:|");
    for (size_t m = 0; m < METHODS; m++)
        printf("--:|");
    printf("---|\n");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    void *libgcc = dlopen("libgcc_s.so.1", RTLD_NOW);
    glibc_backtrace = dlsym(dlopen("libc.so.6", RTLD_NOW), "backtrace");
    libgcc_backtrace = dlsym(libgcc, "_Unwind_Backtrace");
    libgcc_pc = dlsym(libgcc, "_Unwind_GetIP");
    module_sites = dlsym(dlopen(SITES_MODULE, RTLD_NOW), "plain_sites");
    bool all = argc > 1 && !strcmp(argv[1], "all");
    static const int depths[] = {32, 8, 128};

    if (argc == 4 && !strcmp(argv[1], "first")) {
        print_first_walk(&methods[strtoul(argv[2], NULL, 10) % METHODS],
                         (int)strtol(argv[3], NULL, 10));
        return 0;
    }
    print_header();
    for (int i = 0; i < (all ? 3 : 1); i++)
        run((struct scene){"First walk of a process", depths[i], .cold = true});
    for (enum stacks stacks = REPEATED; stacks <= RANDOM; stacks++) {
        static const char *const names[] = {"One stack, repeated", "Disjoint stacks in turn",
                                            "Random stacks"};
        for (int i = 0; i < (all && stacks != RANDOM ? 3 : 1); i++)
            run((struct scene){names[stacks], depths[i], stacks, .threads = 1});
        run((struct scene){"… in a loaded module", 32, stacks, .in_module = true, .threads = 1});
        if (all)
            run((struct scene){"… on two threads", 32, stacks, .threads = 2});
    }
    return 0;
}
