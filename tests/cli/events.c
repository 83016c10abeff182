/*
 * What the recorder does for a ring. This process plays both parts: its first thread has no slot,
 * and so is a stranger. The opening of events is replaced by a count, and always fails.
 */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/record/events.h"
#include "tests/support/budget.h"
#include "tests/support/test.h"

static struct swvi_events events;
static int openings;

int swvi_perf_prepare(pid_t tid, uint64_t period_ns, int signal)
{
    (void)tid, (void)period_ns, (void)signal;
    openings++;
    return -EACCES;
}

struct perf_event_mmap_page *swvi_perf_enable(bool signal_once)
{
    (void)signal_once;
    return NULL;
}

void swvi_perf_close(struct perf_event_mmap_page *page)
{
    (void)page;
}

static void *map_ring(void)
{
    return mmap(NULL, sizeof(struct swvi_ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                -1, 0);
}

static int greet(void **state)
{
    (void)state;
    struct swvi_ring *ring = map_ring();
    ring->events.pid = getpid();
    ring->events.ring_address = (uintptr_t)ring;
    openings = 0;
    return !swvi_events_init(&events, getpid(), ring);
}

static int drop(void **state)
{
    (void)state;
    swvi_events_free(&events);
    return munmap(events.ring, sizeof *events.ring);
}

static void ask_for_event(pid_t tid)
{
    events.ring->events.slot_count = 1;
    events.ring->events.slots[0].word = SLOT_WORD(tid, SLOT_WANTED);
    swvi_events_serve(&events);
}

static void work_then_seek(void)
{
    FOR_CPU_MS(60)
    continue;
    swvi_events_seek_strangers(&events);
}

static void opens_no_event_on_a_thread_of_another_process(void **state)
{
    (void)state;
    ask_for_event(getppid());
    assert_int_equal(openings, 0);
    assert_int_equal(SLOT_STATE(events.ring->events.slots[0].word), SLOT_REFUSED);
    ask_for_event(getpid());
    assert_int_equal(openings, 1);
    /* The thread tells of a refusal, if it lives to be sampled without the event. */
    assert_int_equal(events.ring->troubles, 0);
}

/* A thread that ends has left its slot, however long it ran before. */
static void tells_only_of_threads_that_go_on_as_strangers(void **state)
{
    (void)state;
    work_then_seek();
    assert_int_equal(events.ring->troubles, 0);
    work_then_seek();
    assert_int_equal(events.ring->troubles, SWV_TROUBLE_UNREACHED);
}

static void seeks_no_strangers_once_the_ring_is_gone(void **state)
{
    (void)state;
    events.ring_address = (uintptr_t)getpagesize();
    work_then_seek();
    work_then_seek();
    assert_int_equal(openings, 0);
    assert_int_equal(events.ring->troubles, 0);
}

static void *sleeps(void *unused)
{
    pause();
    return unused;
}

int main(void)
{
    pthread_t second; /* a process with one thread is not searched */
    if (pthread_create(&second, NULL, sleeps, NULL))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(opens_no_event_on_a_thread_of_another_process, greet, drop),
        cmocka_unit_test_setup_teardown(tells_only_of_threads_that_go_on_as_strangers, greet, drop),
        cmocka_unit_test_setup_teardown(seeks_no_strangers_once_the_ring_is_gone, greet, drop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
