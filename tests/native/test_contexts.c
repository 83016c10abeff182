/* Walks from the places where a thread can be: signals, system calls, fibers, plugins. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/native/frames.h"

#define STACK_SIZE (512 * 1024)

/* The compiler's word on the last three calls: their return addresses, and their callees' CFAs. */
static struct {
    void *pc, *cfa;
} expected[3];

#define NOTE_CALL(level) \
    (expected[level].pc = __builtin_return_address(0), expected[level].cfa = __builtin_dwarf_cfa())

static struct frames seen;
static volatile bool agreed;

static REAL_FRAME void third(void (*action)(void))
{
    NOTE_CALL(0);
    action(); /* NOLINT(clang-analyzer-core.CallAndMessage): one test calls through NULL */
}

static REAL_FRAME void second(void (*action)(void))
{
    NOTE_CALL(1);
    third(action);
}

static REAL_FRAME void first(void (*action)(void))
{
    NOTE_CALL(2);
    second(action);
}

static void assert_chain_to_root(void)
{
    int at = index_of(&seen, expected[0].pc);
    assert_true(agreed);
    assert_true(at > 0);
    for (int level = 0; level < 3; level++) {
        assert_int_equal(seen.at[at + level].pc, expected[level].pc);
        assert_int_equal(seen.at[at + level].trust, SWV_TRUST_UNWIND_DATA);
#if defined(__x86_64__) || !defined(__clang__) /* clang's builtin gives fp on aarch64 */
        assert_int_equal(seen.at[at + level - 1].cfa, expected[level].cfa);
#endif
    }
    assert_int_equal(end_of(&seen), SWV_END_ROOT);
}

static int count_flag(uint32_t flag)
{
    int count = 0;
    for (int i = 0; i < seen.count; i++)
        count += !!(seen.at[i].flags & flag);
    return count;
}

static void walk_context(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    agreed = walk_every_way(context, &seen);
}

static REAL_FRAME void walk_here(void)
{
    ucontext_t context;
    getcontext(&context);
    agreed = walk_every_way(&context, &seen);
}

static void *map_stack(void)
{
    char *memory = mmap(NULL, STACK_SIZE + 65536, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(memory, STACK_SIZE, PROT_READ | PROT_WRITE), 0);
    return memory;
}

static REAL_FRAME void compare_with_glibc(void)
{
    void *ours[MAX_FRAMES], *theirs[MAX_FRAMES];
    int count = swv_backtrace(ours, MAX_FRAMES), their_count = backtrace(theirs, MAX_FRAMES);
    int extra = their_count - count; /* a sanitizer adds its interceptor */
    assert_in_range(extra, 0, SANITIZED);
    assert_ptr_equal(ours[1], __builtin_return_address(0));
    assert_memory_equal(ours + 1, theirs + 1 + extra, (size_t)(count - 1) * sizeof *ours);
    for (int max = 1; max < count; max++) {
        seen.count = swv_unwind(NULL, seen.at, max);
        assert_int_equal(seen.count, max);
        assert_int_equal(end_of(&seen), SWV_END_DEPTH);
        assert_true(seen.at[max - 1].cfa);
    }
    seen.count = swv_unwind(NULL, seen.at, count);
    assert_int_equal(end_of(&seen), SWV_END_ROOT);
    assert_int_equal(swv_backtrace(NULL, 0), 0);
    assert_int_equal(swv_backtrace(ours, -1), -EINVAL);
    assert_int_equal(swv_unwind(NULL, NULL, 1), -EINVAL);
}

static void backtrace_is_as_glibcs(void **state)
{
    (void)state;
    first(compare_with_glibc);
    first(compare_with_glibc);
}

static void raise_second(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    raise(SIGUSR2);
    __asm__ volatile("");
}

static void walk_from_handler(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    walk_here();
    __asm__ volatile("");
}

static void raise_first(void)
{
    raise(SIGUSR1);
}

static void check_nested_signals(int outer_flags, int inner_flags)
{
    handle(SIGUSR1, raise_second, outer_flags);
    handle(SIGUSR2, walk_from_handler, inner_flags);
    first(raise_first);
    assert_chain_to_root();
    assert_int_equal(count_flag(SWV_FRAME_SIGNAL), 2);
    assert_int_equal(count_flag(SWV_FRAME_INTERRUPTED), 3);
}

static void nested_signals_on_any_stack(void **state)
{
    (void)state;
    char local[STACK_SIZE]; /* this one lies above the frames that it interrupts */
    stack_t stacks[] = {{.ss_sp = map_stack(), .ss_size = STACK_SIZE},
                        {.ss_sp = local, .ss_size = sizeof local}},
            old;
    check_nested_signals(0, 0);
    for (size_t i = 0; i < ARRAY_LENGTH(stacks); i++) {
        assert_int_equal(sigaltstack(&stacks[i], &old), 0);
        check_nested_signals(0, SA_ONSTACK);
        check_nested_signals(SA_ONSTACK, SA_ONSTACK);
        assert_int_equal(sigaltstack(&old, NULL), 0);
    }
}

static int pipe_ends[2];
static atomic_bool blocking;

static void block(void)
{
    char byte;
    blocking = true;
    while (read(pipe_ends[0], &byte, 1) < 0)
        continue;
}

static void *blocked_thread(void *unused)
{
    first(block);
    return unused;
}

static void thread_blocked_in_a_system_call(void **state)
{
    (void)state;
    pthread_t thread;
    agreed = false;
    handle(SIGUSR1, walk_context, SA_RESTART);
    assert_int_equal(pipe(pipe_ends), 0);
    assert_int_equal(pthread_create(&thread, NULL, blocked_thread, NULL), 0);
    while (!blocking)
        usleep(1000);
    usleep(20000);
    pthread_kill(thread, SIGUSR1);
    assert_int_equal(write(pipe_ends[1], "", 1), 1);
    pthread_join(thread, NULL);
    assert_chain_to_root();
}

static ucontext_t outer, fiber;

static void walk_then_yield(void)
{
    walk_here();
    swapcontext(&fiber, &outer);
}

static void fiber_main(void)
{
    first(walk_then_yield);
    __asm__ volatile("");
}

static uint64_t system_calls_to_walk(const ucontext_t *context)
{
    swv_counters before = {.size = sizeof before}, after = before;
    swv_counters_get(&before);
    agreed = walk_every_way(context, &seen);
    swv_counters_get(&after);
    return after.system_calls - before.system_calls;
}

static void fibers_running_and_suspended(void **state)
{
    (void)state;
    void *stack = map_stack();
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    fiber.uc_link = &outer;
    makecontext(&fiber, fiber_main, 0);
    swapcontext(&outer, &fiber);
    assert_chain_to_root();
    assert_int_equal(seen.count, index_of(&seen, expected[2].pc) + 2);

    assert_true(system_calls_to_walk(&fiber) > 0);
    assert_chain_to_root();
    assert_int_equal(swv_fiber_register(stack, STACK_SIZE), 0);
    assert_int_equal(system_calls_to_walk(&fiber), 0);
    assert_chain_to_root();
    assert_int_equal(swv_fiber_unregister(stack), 0);
    swapcontext(&outer, &fiber);

    /* Its stack is gone, and nothing may remember it as readable. */
    munmap(stack, STACK_SIZE);
    assert_true(walk_every_way(&fiber, &seen));
    assert_int_equal(end_of(&seen), SWV_END_UNREADABLE);
}

static sigjmp_buf recovery;

static void walk_and_recover(int signal, siginfo_t *info, void *context)
{
    walk_context(signal, info, context);
    siglongjmp(recovery, 1);
}

static void call_through_null(void **state)
{
    (void)state;
    void (*volatile nothing)(void) = NULL;
    handle(SIGSEGV, walk_and_recover, 0);
    if (!sigsetjmp(recovery, 1))
        first(nothing);
    assert_chain_to_root();
    assert_int_equal(seen.at[0].pc, 0);
    assert_int_equal(seen.at[1].trust, SWV_TRUST_CALL_SITE);
    assert_int_equal(index_of(&seen, expected[0].pc), 2);
}

static int (*plugin_call)(int (*callback)(void));

static int from_plugin(void)
{
    walk_here();
    return 0;
}

static void through_plugin(void)
{
    plugin_call(from_plugin);
}

static void library_replaced_at_its_address(void **state)
{
    (void)state;
    static const char *const plugins[][2] = {
        {TEST_LIB_DIR "/libplugin-24-sha1.so", TEST_LIB_DIR "/libplugin-88-sha1.so"},
        {TEST_LIB_DIR "/libplugin-24-none.so", TEST_LIB_DIR "/libplugin-88-none.so"}};
    int reused = 0;
    for (int round = 0; round < 8; round++) {
        void *previous = (void *)plugin_call;
        void *library = dlopen(plugins[round / 4][round % 2], RTLD_NOW);
        assert_non_null(library);
        plugin_call = (int (*)(int (*)(void)))dlsym(library, "plugin_call");
        reused += (void *)plugin_call == previous;
        first(through_plugin);
        assert_chain_to_root();
        dlclose(library);
    }
    if (!reused)
        skip_because("the loader never reused the address");
}

static void static_programs(void **state)
{
    (void)state;
    static const char *const kinds[] = {"static", "static-pie", "no-pie"};
    if (SANITIZED)
        skip_because("sanitizers do not link statically");
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        struct run run = run_command(60, EMULATOR " " TEST_BIN_DIR "/standalone-%s", kinds[i]);
        assert_int_equal(run.status, 0);
        run_free(&run);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backtrace_is_as_glibcs),
        cmocka_unit_test(nested_signals_on_any_stack),
        cmocka_unit_test(thread_blocked_in_a_system_call),
        cmocka_unit_test(fibers_running_and_suspended),
        cmocka_unit_test(call_through_null),
        cmocka_unit_test(library_replaced_at_its_address),
        cmocka_unit_test(static_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
