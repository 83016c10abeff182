/* What perf signals weigh when they come too early, as they do while a hypervisor steals time. */
#include <unistd.h>

#include "runtime/sampler/state.h"
#include "tests/support/test.h"

#define PERIOD_NS UINT64_C(1000000)
#define LIFE_NS (10 * PERIOD_NS)

static uint64_t cpu_ns(void)
{
    return swvi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* No handler is installed, so the timer's own signals are ignored. */
static void early_signals_add_no_weight(void **state)
{
    (void)state;
    struct swvi_run_state run = {.period_ns = PERIOD_NS, .tick_ns = 4 * PERIOD_NS};
    struct swvi_thread thread = {.tid = gettid()};
    uint64_t before_ns = cpu_ns(), weight = 0;
    assert_int_equal(swvi_clocks_start(&run, &thread, false), 0);
    for (uint64_t end_ns = cpu_ns() + LIFE_NS; cpu_ns() < end_ns;)
        weight += swvi_clocks_weigh_perf(&run, &thread);
    /* The clock may have leapt at the end, and each signal weighs one period at most. */
    for (uint64_t i = 0; i < LIFE_NS / PERIOD_NS; i++)
        weight += swvi_clocks_weigh_perf(&run, &thread);
    uint64_t periods_begun = (cpu_ns() - before_ns) / PERIOD_NS + 1;
    swvi_clocks_stop(&run, &thread);
    assert_in_range(weight, LIFE_NS / PERIOD_NS, periods_begun);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(early_signals_add_no_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
