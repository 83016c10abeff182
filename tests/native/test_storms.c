/* Captures at 10 kHz on threads that hold the loader's, malloc's and libgcc's locks. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/native/frames.h"

#define THREADS 3
#define SAMPLES (EMULATED ? 200 : 3000)
#define PERIOD_NS (EMULATED ? 20000000 : 100000)

void subject_throw(void *unused);
void __register_frame(void *eh_frame);

static atomic_int samples, whole;

static void sample(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    char buffer[SWV_CAPTURE_BYTES(64)];
    swv_native_frame frames[128];
    const swv_stack *stack;
    int count = swv_unwind(context, frames, ARRAY_LENGTH(frames));
    whole += swv_capture(context, NULL, buffer, sizeof buffer, &stack) == count &&
             stack->end == SWV_END_ROOT && frames[count - 1].end == SWV_END_ROOT;
    samples++;
}

static int nothing(void)
{
    return 0;
}

static void load_and_unload(void *seed)
{
    void *library = dlopen(next_random(seed) % 2 ? TEST_LIB_DIR "/libplugin-24-sha1.so"
                                                 : TEST_LIB_DIR "/libplugin-88-sha1.so",
                           RTLD_NOW);
    ((int (*)(int (*)(void)))dlsym(library, "plugin_call"))(nothing);
    dlclose(library);
}

static int visit(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)object, (void)size, (void)data;
    return 0;
}

static void iterate(void *seed)
{
    dl_iterate_phdr(visit, seed);
}

static void allocate(void *seed)
{
    void *volatile memory = malloc(next_random(seed) % 100000 + 1);
    free(memory);
}

static void (*work)(void *seed);

static void *storm_thread(void *seed)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    struct itimerspec period = {{0, PERIOD_NS}, {0, PERIOD_NS}};
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &period, NULL))
        abort();
    while (samples < SAMPLES)
        work(seed);
    timer_delete(timer);
    return NULL;
}

static void storm(void **state)
{
    pthread_t threads[THREADS];
    uint64_t seeds[THREADS] = {100, 200, 300};
    work = (void (*)(void *)) * state;
    samples = whole = 0;
    handle(SIGPROF, sample, SA_RESTART);
    alarm(120);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, storm_thread, &seeds[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    /* A plugin's start-up code has no unwind data, and a throw ends by switching stacks. */
    print_message("%d of %d whole\n", whole, samples);
    assert_true(whole >= samples / 2);
}

int main(void)
{
    /* Once any frames are registered, libgcc takes a lock for each step of a throw. */
    static uint32_t one_cie[] = {12, 0, 0x78010001, 0x10, 0};
    __register_frame(one_cie);
    const struct CMUnitTest tests[] = {
        {"dlopen_and_dlclose", storm, NULL, NULL, load_and_unload},
        {"dl_iterate_phdr", storm, NULL, NULL, iterate},
        {"malloc_and_free", storm, NULL, NULL, allocate},
        {"throw_and_catch", storm, NULL, NULL, subject_throw},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
