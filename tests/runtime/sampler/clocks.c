/* What each signal weighs, on clocks that the tests drive. A tick is 4 ms, and a period mostly 1.
 */
#include "tests/runtime/sampler/clock_model.h"
#include "tests/support/test.h"

#define PERIOD_NS NS_PER_MS
#define NO_PERF 0
#define ROUTINE 0x1000

/* Runs its statement for a new thread in a new run, many times over, each with another phase. */
#define FOR_EACH_PHASE(period_ns, perf_period_ns) \
    for (uint64_t salt = 0; salt < 40 && begin_both(period_ns, perf_period_ns, salt); salt++)

#define assert_weights(first, second, third)            \
    do {                                                \
        assert_int_equal(model.weight[FIRST], first);   \
        assert_int_equal(model.weight[SECOND], second); \
        assert_int_equal(model.weight[THIRD], third);   \
    } while (0)

static bool begin_both(uint64_t period_ns, uint64_t perf_period_ns, uint64_t salt)
{
    begin_run(period_ns, perf_period_ns, salt);
    begin_thread(0);
    return true;
}

static void spend_blocked(enum activity activity, double ms, enum place place)
{
    model.signal_blocked = true;
    spend(activity, ms, place);
    model.signal_blocked = false;
}

static void a_tick_alone_weighs_all_that_is_owed(void **state)
{
    (void)state;
    FOR_EACH_PHASE(PERIOD_NS, NO_PERF)
    {
        spend(IN_USER, 40, FIRST);
        spend(IN_KERNEL, 20, SECOND);
        assert_int_equal(end_thread(0), 0);
        assert_weights(40, 20, 0);
        assert_int_equal(model.samples, 15);
        assert_int_equal(model.ring->troubles, 0);
    }
}

static void an_event_that_opens_late_loses_no_period(void **state)
{
    (void)state;
    for (uint64_t salt = 0; salt < 40; salt++) {
        begin_run(PERIOD_NS, PERIOD_NS, salt);
        model.event_is_late = true;
        begin_thread(0);
        spend(IN_USER, 22, FIRST);
        assert_int_equal(model.samples, 5);
        model.event_is_late = false;
        spend(IN_USER, 10, FIRST);
        assert_int_equal(model.weight[FIRST], 32);
        spend(IN_USER, 20, SECOND);
        end_thread(0);
        assert_weights(32, 20, 0);
    }
}

static void a_period_may_be_longer_than_a_tick(void **state)
{
    (void)state;
    FOR_EACH_PHASE(10 * NS_PER_MS, NO_PERF)
    {
        spend(IN_USER, 200, FIRST);
        end_thread(0);
        assert_weights(20, 0, 0);
        assert_int_equal(model.ring->troubles, 0);
    }
}

/* So it goes on a busy machine, where the thread's turns fall between the ticks. */
static void a_late_tick_takes_what_the_others_missed(void **state)
{
    (void)state;
    FOR_EACH_PHASE(PERIOD_NS, NO_PERF)
    {
        model.ticks_miss = true;
        spend(IN_USER, 100, FIRST);
        model.ticks_miss = false;
        spend(IN_USER, 4, SECOND);
        assert_weights(0, 104, 0);
        assert_int_equal(model.ring->troubles, 0);
    }
}

static void overruns_count_if_the_clock_is_refused(void **state)
{
    (void)state;
    begin_both(PERIOD_NS, NO_PERF, 0);
    model.clocks_refused = true;
    spend(IN_USER, 40, FIRST);
    assert_weights(40, 0, 0);

    begin_both(PERIOD_NS, PERIOD_NS, 0);
    model.clocks_refused = true;
    spend(IN_USER, 200, FIRST);
    assert_weights(200, 0, 0);
}

static void ticks_in_user_code_add_nothing_to_perf_signals(void **state)
{
    (void)state;
    FOR_EACH_PHASE(PERIOD_NS, PERIOD_NS)
    {
        spend(IN_USER, 1, FIRST);
        spend(IN_USER, 9, SECOND);
        spend(IN_USER, 300, THIRD);
        assert_int_equal(end_thread(0), 0);
        assert_weights(1, 9, 300);
        assert_int_equal(model.samples, 310);
    }
}

static void ticks_in_the_kernel_take_the_system_time(void **state)
{
    (void)state;
    FOR_EACH_PHASE(PERIOD_NS, PERIOD_NS)
    {
        spend(IN_USER, 20, FIRST);
        spend(IN_KERNEL, 40, SECOND);
        spend(IN_USER, 20, THIRD);
        assert_weights(20, 40, 20);
    }
}

/* With a period of 3 ms, the tick at 4 ms comes a third of the way into the perf event's second. */
static void a_tick_leaves_a_period_to_the_perf_signal_that_is_coming(void **state)
{
    (void)state;
    FOR_EACH_PHASE(3 * NS_PER_MS, 3 * NS_PER_MS)
    {
        spend(IN_USER, 3.5, FIRST);
        spend(IN_KERNEL, 1, SECOND);
        spend(IN_USER, 1.5, THIRD);
        assert_weights(1, 0, 1);
    }
}

static void a_thread_without_a_sample_waits_for_no_perf_signal(void **state)
{
    (void)state;
    FOR_EACH_PHASE(3 * NS_PER_MS, 3 * NS_PER_MS)
    {
        spend(IN_KERNEL, 4, FIRST);
        assert_weights(model.thread.meter.phase_ns < 2 * NS_PER_MS ? 1 : 2, 0, 0);
    }
}

/* A signal waits until the call returns. */
static void a_long_system_call_keeps_all_its_time(void **state)
{
    (void)state;
    for (uint64_t perf_period_ns = NO_PERF; perf_period_ns <= PERIOD_NS;
         perf_period_ns += PERIOD_NS) {
        begin_both(PERIOD_NS, perf_period_ns, 0);
        spend(IN_USER, 8, FIRST);
        spend_blocked(IN_KERNEL, 500, SECOND);
        spend(IN_USER, 0, SECOND);
        spend(IN_USER, 8, THIRD);
        assert_weights(8, 500, 8);
        assert_int_equal(model.ring->troubles, 0);
    }
}

static void system_time_that_no_tick_met_is_spread_over_later_ones(void **state)
{
    (void)state;
    FOR_EACH_PHASE(PERIOD_NS, PERIOD_NS)
    {
        for (int tick = 0; tick < 30; tick++) {
            spend(IN_USER, 0.5, FIRST);
            spend(IN_KERNEL, 1, FIRST);
            spend(IN_USER, 2.5, FIRST);
        }
        spend(IN_KERNEL, 4, SECOND);
        spend(IN_KERNEL, 4, THIRD);
        assert_weights(90, 4 + 16, 4 + 14);
    }
}

static void spend_half_stolen(int cpu_ms, enum place place)
{
    for (int i = 0; i < 2 * cpu_ms; i++) {
        spend(IN_USER, 0.5, place);
        spend(STOLEN, 0.5, place);
    }
}

static void stolen_time_adds_no_weight_to_a_young_thread(void **state)
{
    (void)state;
    FOR_EACH_PHASE(PERIOD_NS, PERIOD_NS)
    {
        spend_half_stolen(20, FIRST);
        assert_weights(20, 0, 0);
    }
}

/* The period that has begun may stay charged, so the weight is one more than the time. */
static void stolen_time_is_taken_back_from_an_old_thread(void **state)
{
    (void)state;
    FOR_EACH_PHASE(PERIOD_NS, PERIOD_NS)
    {
        spend(IN_USER, 200, FIRST);
        spend_half_stolen(200, FIRST);
        spend(IN_USER, 100, FIRST);
        assert_int_equal(end_thread(0), 0);
        assert_weights(500 + 1, 0, 0);
    }
}

/* The event raises 2,020 signals. The last check, 16 ms before the end, allowed for one too many.
 */
static void a_short_perf_period_does_not_add_up(void **state)
{
    (void)state;
    FOR_EACH_PHASE(PERIOD_NS, PERIOD_NS * 99 / 100)
    {
        spend(IN_USER, 2000, FIRST);
        assert_in_range(model.weight[FIRST], 2000, 2001);
    }
}

static void a_slow_capture_keeps_the_signals_that_it_merged(void **state)
{
    (void)state;
    FOR_EACH_PHASE(PERIOD_NS, PERIOD_NS)
    {
        spend(IN_USER, 4, FIRST);
        spend_blocked(IN_USER, 8, FIRST);
        assert_int_equal(swvi_clocks_weigh_capture(&model.run, &model.thread, 8 * NS_PER_MS), 7);
        spend(IN_USER, 0, FIRST);
        spend(IN_KERNEL, 4, SECOND);
        assert_weights(4 + 1, 4, 0);
    }
}

static void other_captures_weigh_nothing(void **state)
{
    (void)state;
    /* This one took long because the thread was preempted. */
    begin_both(PERIOD_NS, PERIOD_NS, 0);
    spend(IN_USER, 4, FIRST);
    assert_int_equal(swvi_clocks_weigh_capture(&model.run, &model.thread, 8 * NS_PER_MS), 0);
    /* This one was quick, and what is owed is system time from before it. */
    spend(IN_KERNEL, 3, FIRST);
    assert_int_equal(swvi_clocks_weigh_capture(&model.run, &model.thread, NS_PER_MS), 0);
    /* With no perf event, the next tick takes all that is owed. */
    begin_both(PERIOD_NS, NO_PERF, 0);
    spend_blocked(IN_USER, 8, FIRST);
    assert_int_equal(swvi_clocks_weigh_capture(&model.run, &model.thread, 8 * NS_PER_MS), 0);
}

static void time_with_the_signal_blocked_is_reported_and_not_charged(void **state)
{
    (void)state;
    FOR_EACH_PHASE(PERIOD_NS, NO_PERF)
    {
        spend(IN_USER, 8, FIRST);
        spend_blocked(IN_USER, 32, FIRST);
        spend(IN_USER, 0, FIRST);
        assert_int_equal(model.ring->troubles, 0);
        spend_blocked(IN_USER, 36, SECOND);
        spend(IN_USER, 8, THIRD);
        assert_weights(8 + 32, 0, 8);
        assert_int_equal(model.ring->troubles, SWV_TROUBLE_BLOCKED);
    }
}

/* The thread is sampled once, and then runs for so long that no signal reaches it. */
static uint64_t weight_of_tail(double ms, bool ticks_miss, uint32_t suspect)
{
    begin_both(PERIOD_NS, NO_PERF, 0);
    spend(IN_USER, 4, FIRST);
    model.ticks_miss = ticks_miss;
    spend_blocked(IN_USER, ms, SECOND);
    return end_thread(suspect);
}

static void the_last_sample_takes_a_short_tail(void **state)
{
    (void)state;
    assert_int_equal(weight_of_tail(3, false, 0), 3);
    assert_int_equal(weight_of_tail(13, false, SWV_TROUBLE_SIGNAL_TAKEN), 13);
    assert_int_equal(model.ring->troubles, 0);
    assert_int_equal(weight_of_tail(100, true, 0), 13);
    assert_int_equal(model.ring->troubles, 0);
}

static void a_long_tail_with_a_cause_is_reported_and_not_charged(void **state)
{
    (void)state;
    assert_int_equal(weight_of_tail(14, false, SWV_TROUBLE_SIGNAL_TAKEN), 0);
    assert_int_equal(model.ring->troubles, SWV_TROUBLE_SIGNAL_TAKEN);
    assert_int_equal(weight_of_tail(100, false, 0), 0);
    assert_int_equal(model.ring->troubles, SWV_TROUBLE_BLOCKED);
}

static void a_stopped_thread_owes_nothing(void **state)
{
    (void)state;
    begin_both(PERIOD_NS, PERIOD_NS, 0);
    spend(IN_USER, 4, FIRST);
    swvi_clocks_stop(&model.run, &model.thread);
    spend(IN_USER, 3, FIRST);
    assert_int_equal(end_thread(0), 0);
}

/* Returns the weight that the thread's own stack got. Under 4 ms, a thread meets no tick. */
static uint64_t run_thread(uintptr_t routine, double ms)
{
    uint64_t before = model.weight[FIRST];
    begin_thread(routine);
    spend(IN_USER, ms, FIRST);
    end_thread(0);
    return model.weight[FIRST] - before;
}

static void the_next_sampled_thread_stands_for_unsampled_ones(void **state)
{
    (void)state;
    begin_run(PERIOD_NS, NO_PERF, 0);
    for (int i = 0; i < 5; i++)
        assert_int_equal(run_thread(ROUTINE, 2), 0);
    assert_int_equal(run_thread(ROUTINE, 4), 4 + 10);
    assert_int_equal(run_thread(ROUTINE, 4), 4);
}

/* A thread takes 33 periods at most with its first sample, and as many at its end. */
static void one_thread_stands_for_a_bounded_number(void **state)
{
    (void)state;
    begin_run(PERIOD_NS, NO_PERF, 0);
    for (int i = 0; i < 100; i++)
        run_thread(ROUTINE, 1);
    assert_int_equal(run_thread(ROUTINE, 4), 4 + 66);
    assert_int_equal(run_thread(ROUTINE, 4), 4 + 34);
}

/* Each thread owes one period or none, by its phase. The sum's standard deviation is 49. */
static void threads_shorter_than_a_period_weigh_right_on_average(void **state)
{
    (void)state;
    begin_run(PERIOD_NS, NO_PERF, 0);
    uint64_t expected = 0, weight = 0;
    for (int i = 1; i <= 10000; i++) {
        run_thread(ROUTINE, 0.4);
        expected += model.thread.meter.phase_ns >= PERIOD_NS * 6 / 10;
        if (i % 10 == 0)
            weight += run_thread(ROUTINE, 4) - 4;
    }
    assert_int_equal(weight, expected);
    assert_in_range(weight, 4000 - 3 * 49, 4000 + 3 * 49);
}

/* The signal is open for 10 microseconds at a time, and blocked for no time at all. */
static void a_thread_that_keeps_blocking_the_signal_is_sampled_between(void **state)
{
    (void)state;
    begin_both(PERIOD_NS, NO_PERF, 0);
    for (int i = 0; i < 4000; i++) {
        swvi_clocks_pause(&model.thread);
        swvi_clocks_resume(&model.run, &model.thread);
        spend(IN_USER, 0.01, FIRST);
    }
    assert_int_equal(model.samples, 10);
    assert_weights(40, 0, 0);
}

static void a_new_run_forgets_unsampled_threads(void **state)
{
    (void)state;
    begin_run(PERIOD_NS, NO_PERF, 0);
    run_thread(ROUTINE, 2);
    begin_run(PERIOD_NS, NO_PERF, 0);
    assert_int_equal(run_thread(ROUTINE, 4), 4);
}

static void a_thread_is_expected_to_last_as_long_as_the_one_before(void **state)
{
    (void)state;
    begin_run(PERIOD_NS, NO_PERF, 0);
    run_thread(ROUTINE, 1);
    assert_true(swvi_thread_is_likely_short(&model.thread));
    assert_false(swvi_thread_is_likely_short(&(struct swvi_thread){.routine = ROUTINE + 16}));
    run_thread(ROUTINE, 2);
    assert_false(swvi_thread_is_likely_short(&model.thread));
}

/* The table holds 256 routines. The time of any more stays unseen. This test fills it for good. */
static void no_thread_stands_for_those_of_another_routine(void **state)
{
    (void)state;
    begin_run(PERIOD_NS, NO_PERF, 0);
    run_thread(0, 3);
    for (uintptr_t i = 0; i < 300; i++)
        run_thread(ROUTINE + 16 * i, (double)(1 + i % 3));
    assert_int_equal(run_thread(0, 4), 4);
    for (uintptr_t i = 0; i < 300; i++)
        assert_int_equal(run_thread(ROUTINE + 16 * i, 4), i < 256 ? 4 + 1 + i % 3 : 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tick_alone_weighs_all_that_is_owed),
        cmocka_unit_test(an_event_that_opens_late_loses_no_period),
        cmocka_unit_test(a_period_may_be_longer_than_a_tick),
        cmocka_unit_test(a_late_tick_takes_what_the_others_missed),
        cmocka_unit_test(overruns_count_if_the_clock_is_refused),
        cmocka_unit_test(ticks_in_user_code_add_nothing_to_perf_signals),
        cmocka_unit_test(ticks_in_the_kernel_take_the_system_time),
        cmocka_unit_test(a_tick_leaves_a_period_to_the_perf_signal_that_is_coming),
        cmocka_unit_test(a_thread_without_a_sample_waits_for_no_perf_signal),
        cmocka_unit_test(a_long_system_call_keeps_all_its_time),
        cmocka_unit_test(system_time_that_no_tick_met_is_spread_over_later_ones),
        cmocka_unit_test(stolen_time_adds_no_weight_to_a_young_thread),
        cmocka_unit_test(stolen_time_is_taken_back_from_an_old_thread),
        cmocka_unit_test(a_short_perf_period_does_not_add_up),
        cmocka_unit_test(a_slow_capture_keeps_the_signals_that_it_merged),
        cmocka_unit_test(other_captures_weigh_nothing),
        cmocka_unit_test(time_with_the_signal_blocked_is_reported_and_not_charged),
        cmocka_unit_test(the_last_sample_takes_a_short_tail),
        cmocka_unit_test(a_long_tail_with_a_cause_is_reported_and_not_charged),
        cmocka_unit_test(a_stopped_thread_owes_nothing),
        cmocka_unit_test(the_next_sampled_thread_stands_for_unsampled_ones),
        cmocka_unit_test(one_thread_stands_for_a_bounded_number),
        cmocka_unit_test(threads_shorter_than_a_period_weigh_right_on_average),
        cmocka_unit_test(a_thread_that_keeps_blocking_the_signal_is_sampled_between),
        cmocka_unit_test(a_new_run_forgets_unsampled_threads),
        cmocka_unit_test(a_thread_is_expected_to_last_as_long_as_the_one_before),
        cmocka_unit_test(no_thread_stands_for_those_of_another_routine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
