/* What a capture spends, by counts: cache misses, system calls and stack. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/arch.h"
#include "tests/native/frames.h"

#define STACK_LIMIT 4096
#define PAINT 0xa5

static char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES)];
static swv_native_frame frames[MAX_FRAMES];

static REAL_FRAME void capture_both_ways(const void *context)
{
    const swv_stack *stack;
    assert_int_equal(frames[swv_unwind(context, frames, MAX_FRAMES) - 1].end, SWV_END_ROOT);
    assert_true(swv_capture(context, NULL, buffer, sizeof buffer, &stack) > 0);
    assert_int_equal(stack->end, SWV_END_ROOT);
}

static swv_counters spent[2];

static int count_twice(void)
{
    for (volatile int round = 0; round < 2; round++) {
        swv_counters before = {.size = sizeof before}, after = before;
        swv_counters_get(&before);
        capture_both_ways(NULL);
        swv_counters_get(&after);
        spent[round].cache_misses = after.cache_misses - before.cache_misses;
        spent[round].system_calls = after.system_calls - before.system_calls;
    }
    return 0;
}

static void assert_second_was_free(void)
{
    assert_int_equal(spent[1].cache_misses, 0);
    assert_int_equal(spent[1].system_calls, 0);
}

static void count_in_handler(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    count_twice();
}

static void warm_captures_are_free(void **state)
{
    (void)state;
    count_twice();
    assert_true(spent[0].cache_misses > 0 && spent[0].system_calls > 0);
    assert_second_was_free();

    handle(SIGUSR1, count_in_handler, 0);
    raise(SIGUSR1);
    /* An emulator's signal trampoline is in no module, so it has to be read each time. */
    if (!EMULATED)
        assert_second_was_free();

    void *library = dlopen(TEST_LIB_DIR "/libplugin-24-sha1.so", RTLD_NOW);
    ((int (*)(int (*)(void)))dlsym(library, "plugin_call"))(count_twice);
    assert_true(spent[0].cache_misses > 0);
    assert_second_was_free();
}

static void *count_on_thread(void *attach)
{
    if (attach && swv_thread_attach() != 0)
        abort();
    count_twice();
    return NULL;
}

static void attaching_saves_even_the_first_system_calls(void **state)
{
    (void)state;
    for (uintptr_t attach = 0; attach < 2; attach++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, count_on_thread, (void *)attach), 0);
        pthread_join(thread, NULL);
        assert_int_equal(spent[0].system_calls == 0, attach);
        assert_second_was_free();
    }
}

static _Alignas(64) unsigned char signal_stack[128 * 1024];
static size_t stack_used;
static int errno_after;

/* The dearest paths: rules read anew, and a guess at code that nothing describes. */
static void measure_stack(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    static const swv_capture_options options = {
        .size = sizeof options, .flags = SWV_CAPTURE_UNCACHED, .max_scan = 2};
    static ucontext_t wild;
    const swv_stack *stack;
    wild = *(ucontext_t *)context;
    *(uintptr_t *)swvi_context_pc(&wild) = 8;
    errno = EDOM;
    swv_capture(&wild, &options, buffer, sizeof buffer, &stack);
    swv_capture(NULL, &options, buffer, sizeof buffer, &stack);
    swv_stack_print(stack, -1);
    swv_unwind(&wild, frames, MAX_FRAMES);
    swv_unwind(context, frames, MAX_FRAMES);
    errno_after = errno;
    swv_unwind(NULL, frames, 1);
    size_t untouched = 0;
    while (signal_stack[untouched] == PAINT)
        untouched++;
    stack_used = frames[0].cfa - (uintptr_t)(signal_stack + untouched);
}

static void a_capture_fits_its_stack_limit_and_keeps_errno(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("sanitizers enlarge every frame");
    memset(signal_stack, PAINT, sizeof signal_stack);
    stack_t stack = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
    assert_int_equal(sigaltstack(&stack, NULL), 0);
    handle(SIGUSR1, measure_stack, SA_ONSTACK);
    raise(SIGUSR1);
    print_message("%zu bytes of stack\n", stack_used);
    assert_in_range(stack_used, 512, STACK_LIMIT);
    assert_int_equal(errno_after, EDOM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(warm_captures_are_free),
        cmocka_unit_test(attaching_saves_even_the_first_system_calls),
        cmocka_unit_test(a_capture_fits_its_stack_limit_and_keeps_errno),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
