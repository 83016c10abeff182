/* The embedder's side. With HZ unset it starts no profiler, and can run under `record`. */
#include "tests/runtime/sampler/host/host.h"

#include <dlfcn.h>

#include <stackweave/stackweave.h>

static swv_profiler *profiler;

void profile_begin(void)
{
    const char *hz = getenv("HZ");
    swv_sampler_options options = {.size = sizeof options,
                                   .hz = hz ? (uint32_t)strtol(hz, NULL, 10) : 0,
                                   .clock = getenv("WALL") ? SWV_CLOCK_WALL : SWV_CLOCK_CPU};
    if (getenv("CRASH_REPORTS"))
        CHECK(swv_crash_install(NULL) == 0);
    if (hz)
        CHECK(swv_profiler_start(&options, &profiler) == 0);
}

static void save(int (*take)(swv_profiler *profiler, swv_profile **out))
{
    if (!profiler)
        return;
    swv_profile *profile;
    CHECK(take(profiler, &profile) == 0);
    CHECK(swv_profile_save(profile, "out.swv", NULL, NULL) == 0);
    CHECK(swv_profile_save(profile, "out.folded", NULL, NULL) == 0);
    swv_profile_destroy(profile);
}

void profile_so_far(void)
{
    save(swv_profiler_snapshot);
}

void profile_end(void)
{
    save(swv_profiler_stop);
}

void profile_this_thread(void)
{
    int error = swv_sampler_thread_attach();
    CHECK(error == 0 || error == -EAGAIN);
}

static REAL_FRAME int capture_here(uintptr_t *outermost)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    const swv_stack *stack;
    int count = swv_capture(NULL, NULL, buffer, sizeof buffer, &stack);
    CHECK(count > 0 && stack->end == SWV_END_ROOT);
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        *outermost = frame->pc;
    return count;
}

static void capture_within_capture(void)
{
    uintptr_t first = 0, again = 1;
    int count = capture_here(&first);
    FOR_CPU_MS(100)
    for (int i = 0; i < 100; i++)
        CHECK(capture_here(&again) == count && again == first);
}

static void second_sampler_and_labels(void)
{
    swv_profiler *second;
    CHECK(swv_profiler_start(NULL, &second) == -EBUSY);
    CHECK(swv_label_set("route", "/login") == 0);
    burn(100);
}

static void run_as(const char *name)
{
    uintptr_t start;
    swv_code *code;
    swv_code_desc desc = {
        .size = sizeof desc, .start = spin, .name = name, .shape = SWV_SHAPE_LEAF};
    CHECK(swv_function_range((uintptr_t)spin, &start, &desc.length) == 0);
    CHECK(swv_code_register(&desc, &code) == 0);
    burn(10);
    CHECK(swv_code_unregister(code) == 0);
}

static REAL_FRAME void with_old_code(void)
{
    run_as("compiled_first");
}

static REAL_FRAME void with_new_code(void)
{
    run_as("compiled_second");
}

static void reuses_code_address(void)
{
    for (int i = 0; i < 5; i++) {
        with_old_code();
        with_new_code();
    }
}

static void *sleeps_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* A dump stops threads by the signal that Go preempts with, and could swallow one of Go's. */
static void dumps_go_threads(void)
{
    void *runtime = dlopen(PLUGIN_DIR "/libsampler_go_like.so", RTLD_NOW);
    CHECK(runtime && signal(SIGURG, (sighandler_t)dlsym(runtime, "on_preemption")) != SIG_ERR);
    const volatile sig_atomic_t *preemptions = dlsym(runtime, "preemptions");
    start_thread(sleeps_for_ever, NULL);
    CHECK(swv_crash_dump_threads(STDERR_FILENO) == 0);
    while (!*preemptions)
        usleep(1000);
}

const struct scenario embedding_scenarios[] = {{"nested-capture", capture_within_capture, NULL},
                                               {"reuses-code", reuses_code_address, NULL},
                                               {"go-dump", dumps_go_threads, NULL},
                                               {"second-sampler", second_sampler_and_labels, NULL},
                                               {0}};
