/*
 * Weights against the kernel's real clocks. clocks.c tests the arithmetic exactly, on a model;
 * these tests show that the kernel behaves as the model does. They need a quiet machine, since a
 * CPU timer fires late beside other work, and its weight then goes to whatever runs next.
 */
#include <pthread.h>

#include <stackweave/stackweave.h>

#include "tests/support/budget.h"
#include "tests/support/profiles.h"

static bool embedded;

static long sample(const char *scenario, int hz)
{
    return sample_scenario(embedded, scenario, hz);
}

static void weighs_equal_threads_equally(void **state)
{
    (void)state;
    sample("equal-threads", 1000);
    assert_near(weight_of("first_worker"), noted_cpu("first_worker"), 5);
    assert_near(weight_of("second_worker"), noted_cpu("second_worker"), 5);
}

static void weighs_threads_that_nap(void **state)
{
    (void)state;
    sample("naps", 1000);
    assert_near(weight_of("naps"), noted_cpu("naps"), 5);
}

static void weighs_500_threads(void **state)
{
    (void)state;
    long cpu_ms = sample("many-threads", 1000);
    assert_in_range(weight_of("one_of_many"), 1425, cpu_ms * 105 / 100);
}

static void follows_10000_short_threads(void **state)
{
    (void)state;
    long cpu_ms = sample("short-threads", 1000);
    /* What the kernel takes to make and end a thread goes unseen. */
    assert_in_range(weight_of("") - weight_of(";main;"), noted_cpu("short_life") * 95 / 100,
                    cpu_ms);
    assert_at_least(weight_of("short_life"), noted_cpu("short_life") / 2);
    assert_true(report_holds("", "unseen"));
}

/*
 * At this rate and depth, a capture takes longer than a period, and naming it longer still. The
 * ring holds three seconds of such samples, so none is lost however slow the reader is.
 */
static void slow_captures_cost_no_weight(void **state)
{
    (void)state;
    long cpu_ms = sample("deep", 20000);
    assert_in_range(weight_of("^\\[truncated: [^;]*\\];(recurse;)+burn"), 9000, cpu_ms * 21);
    assert_true(report_holds("", " 0 samples lost"));
}

static void charges_system_time_to_its_caller(void **state)
{
    (void)state;
    sample("user-then-system", 1000);
    long user_ms = noted_cpu("first_worker"), system_ms = noted_cpu("reads_zeros");
    assert_near(weight_of("user_then_system"), user_ms + system_ms, 5);
    /* On a busy machine the first phase has system time too, which the next tick there takes. */
    assert_near(weight_of("first_worker"), user_ms, 15);
    assert_near(weight_of("reads_zeros"), system_ms, 10);
}

static void weighs_ticks_without_perf(void **state)
{
    (void)state;
    run_expecting(0, RECORD "--no-perf -- " PLAIN_HOST "user-then-system");
    assert_near(weight_of("user_then_system"), noted_cpu("first_worker") + noted_cpu("reads_zeros"),
                5);
}

static void charges_no_time_twice_after_a_fork(void **state)
{
    (void)state;
    run_expecting(0, RECORD "-- " PLAIN_HOST "fork-after-threads");
    assert_in_range(weight_of("child_life;burn"), 150, noted_cpu("children") * 105 / 100);
}

static REAL_FRAME void burn(double ms)
{
    FOR_CPU_MS(ms)
    for (int i = 0; i < 100000; i++)
        __asm__ volatile("");
}

/* NOLINTNEXTLINE(misc-no-recursion): its depth is the point */
static REAL_FRAME void burn_below(int depth, double ms)
{
    if (depth)
        burn_below(depth - 1, ms);
    else
        burn(ms);
}

/* It ends before it has the weight that a filling ring asks of a sample. */
static void *works_briefly(void *unused)
{
    swv_sampler_thread_attach();
    burn(1);
    return unused;
}

static int add_weight(const swv_sample *sample, void *sum)
{
    *(uint64_t *)sum += sample->weight;
    return 0;
}

/* Samples of 512 frames, which nobody drains. The last eight chunks alone hold 1.5 s of them. */
static void a_late_reader_costs_samples_but_no_weight(void **state)
{
    (void)state;
    swv_sampler *sampler;
    swv_sampler_options options = {.size = sizeof options, .hz = SWV_MAX_HZ};
    swv_sampler_stats stats = {.size = sizeof stats};
    assert_int_equal(swv_sampler_start(&options, &sampler), 0);
    while (!(stats.troubles & SWV_TROUBLE_BEHIND) && !stats.lost) {
        burn_below(600, 50);
        assert_int_equal(swv_sampler_stats_get(sampler, &stats), 0);
    }
    burn_below(600, 700);
    pthread_t brief;
    assert_int_equal(pthread_create(&brief, NULL, works_briefly, NULL), 0);
    pthread_join(brief, NULL);
    swv_sampler_stop(sampler);
    assert_int_equal(swv_sampler_stats_get(sampler, &stats), 0);
    uint64_t weight = 0;
    assert_int_equal(swv_sampler_drain(sampler, add_weight, &weight), 0);
    swv_sampler_destroy(sampler);
    assert_int_equal(stats.lost, 0);
    assert_near(weight, stats.cpu_ns / stats.period_ns, 10);
}

int main(void)
{
    const struct CMUnitTest once[] = {
        cmocka_unit_test(charges_system_time_to_its_caller),
        cmocka_unit_test(weighs_ticks_without_perf),
        cmocka_unit_test(charges_no_time_twice_after_a_fork),
        cmocka_unit_test(a_late_reader_costs_samples_but_no_weight),
    };
    /* The agent and the embedded profiler learn of threads, and drain them, in different ways. */
    const struct CMUnitTest both_ways[] = {
        cmocka_unit_test(weighs_equal_threads_equally),
        cmocka_unit_test(weighs_threads_that_nap),
        cmocka_unit_test(weighs_500_threads),
        cmocka_unit_test(follows_10000_short_threads),
        cmocka_unit_test(slow_captures_cost_no_weight),
    };
    int failed = cmocka_run_group_tests(once, enter_scratch_folder, leave_scratch_folder);
    failed += cmocka_run_group_tests_name("recorded", both_ways, enter_scratch_folder,
                                          leave_scratch_folder);
    embedded = true;
    return failed + cmocka_run_group_tests_name("embedded", both_ways, enter_scratch_folder,
                                                leave_scratch_folder);
}
