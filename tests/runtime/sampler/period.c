/* The perf event's period, against a model of the ticks that hide its expiries. */
#include <stackweave/sampler.h>

#include "runtime/sampler/perf_event.h"
#include "tests/support/test.h"

#define DELIVERY_NS 15000 /* of a tick's signal, in a slow virtual machine */

static const uint64_t tick_rates[] = {100, 250, 300, 1000};

/* Of a second's expiries, the percentage hidden if the first comes in the middle of a delivery. */
static uint64_t hidden_percent(uint64_t period_ns, uint64_t tick_ns)
{
    uint64_t hidden = 0;
    for (uint64_t at_ns = 0; at_ns < NS_PER_SECOND; at_ns += tick_ns)
        hidden += (at_ns + DELIVERY_NS / 2) % period_ns <= DELIVERY_NS;
    return 100 * hidden * period_ns / NS_PER_SECOND;
}

static void the_asked_period_could_lose_a_quarter(void **state)
{
    (void)state;
    assert_int_equal(hidden_percent(1000000, 4000000), 25);
}

static void no_rate_keeps_step_with_any_tick(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(tick_rates); i++) {
        uint64_t tick_ns = NS_PER_SECOND / tick_rates[i];
        for (uint64_t hz = tick_rates[i] + 1; hz <= SWV_MAX_HZ; hz++) {
            uint64_t asked_ns = NS_PER_SECOND / hz, period_ns = swvi_perf_period(asked_ns, tick_ns);
            assert_in_range(period_ns, asked_ns * 99 / 100, asked_ns);
            assert_in_range(hidden_percent(period_ns, tick_ns), 0, 3);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_asked_period_could_lose_a_quarter),
        cmocka_unit_test(no_rate_keeps_step_with_any_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
