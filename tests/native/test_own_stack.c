/* What a thread that never attached may take for its own stack, and so read without a check. */
#include <pthread.h>
#include <sys/mman.h>

#include "tests/native/frames.h"

#define STACK_SIZE ((size_t)1 << 20)

static struct frames seen;
static ucontext_t fiber, outer;
static uint64_t warm_system_calls;

static REAL_FRAME void walk_then_yield(void)
{
    walk_every_way(NULL, &seen);
    swapcontext(&fiber, &outer);
}

static void *outlive_fiber(void *fiber_stack)
{
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = STACK_SIZE};
    makecontext(&fiber, walk_then_yield, 0);
    swapcontext(&outer, &fiber);

    swv_counters before = {.size = sizeof before}, after = before;
    swv_unwind(NULL, seen.at, MAX_FRAMES);
    swv_counters_get(&before);
    swv_unwind(NULL, seen.at, MAX_FRAMES);
    swv_counters_get(&after);
    warm_system_calls = after.system_calls - before.system_calls;

    /* Not munmap, lest something else be mapped there. */
    mprotect(fiber_stack, STACK_SIZE, PROT_NONE);
    walk_every_way(&fiber, &seen);
    return NULL;
}

static void a_fiber_that_adjoins_the_stack_is_no_part_of_it(void **state)
{
    (void)state;
    char *both =
        mmap(NULL, 2 * STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    assert_int_equal(pthread_attr_setstack(&attributes, both + STACK_SIZE, STACK_SIZE), 0);
    assert_int_equal(pthread_create(&thread, &attributes, outlive_fiber, both), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    munmap(both, 2 * STACK_SIZE);
    assert_int_equal(end_of(&seen), SWV_END_UNREADABLE);
    assert_int_equal(warm_system_calls, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fiber_that_adjoins_the_stack_is_no_part_of_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
