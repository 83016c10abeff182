/* What is called a change, and what noise. */
#include "tests/profile/diff/runs.h"

static void print_text(struct comparison *comparison, FILE *stream)
{
    struct report_options all = {.stream = stream};
    assert_int_equal(swvi_diff_print_header(comparison, stream), 0);
    assert_int_equal(swvi_diff_print_tables(comparison, &all), 0);
}

static const char *diff(void)
{
    return compare_with(print_text);
}

static int count_rows(const char *verdict)
{
    char start[16];
    sprintf(start, "\n%s ", verdict);
    int count = 0;
    for (const char *at = output; (at = strstr(at, start)); at++)
        count++;
    return count;
}

static void spend(const char *name, int old_samples, int new_samples)
{
    SPEND(OLD, old_samples, SAMPLE(0), native("main", 0), native(name, 0));
    SPEND(NEW, new_samples, SAMPLE(0), native("main", 0), native(name, 0));
}

static void changes_come_heaviest_first_and_noise_apart(void **state)
{
    (void)state;
    spend("same", 500, 500);
    spend("wobbles", 400, 440);
    spend("added", 0, 50);
    spend("doubled", 200, 400);
    spend("removed", 300, 0);
    spend("rare", 0, 4);
    /* A margin is 3.5 * sqrt(old + new + (0.015 * mean)^2). */
    assert_contains(diff(), "Function\n"
                            "faster -300 ms gone 61 ms 300 ms 0.0 ms removed [lua]\n"
                            "slower +200 ms +100% 87 ms 200 ms 400 ms doubled [lua]\n"
                            "slower +50 ms new 25 ms 0.0 ms 50 ms added [lua]\n\n");
    assert_contains(output, "Within the noise\n"
                            "noise +40 ms +10% 104 ms 400 ms 440 ms wobbles [lua]\n"
                            "noise +4.0 ms - 7.0 ms 0.0 ms 4.0 ms rare [lua]\n");
    assert_contains(output, "Change: -6.0 ms (-0%) in all: noise\n");
}

static void the_caller_through_which_it_changed_is_named(void **state)
{
    (void)state;
    for (enum side side = OLD; side <= NEW; side++) {
        SPEND(side, 200, SAMPLE(0), native("steady", 0), native("spin", 0));
        SPEND(side, side == OLD ? 100 : 400, SAMPLE(0), native("culprit", 0), native("culprit", 0),
              native("spin", 0));
    }
    assert_contains(diff(), "Caller\nslower +300 ms +300% 79 ms 100 ms 400 ms culprit [lua]\n");
    assert_null(strstr(output, "steady"));
}

/* Each of 300 functions takes a share of 1/rank, and is sampled by chance for four seconds. */
static void sample_by_chance(enum side side, uint64_t seed, double slowness_of_tenth)
{
    for (uint64_t rank = 1; rank <= 300; rank++) {
        char name[16];
        sprintf(name, "f%d", (int)rank);
        double share = (rank == 10 ? slowness_of_tenth : 1) / 6.3 / (double)rank;
        for (uint64_t ns = 0; ns < 4000000000; ns += facts[side].period_ns) {
            seed = seed * 6364136223846793005U + 1442695040888963407U;
            if ((double)(seed >> 11) / 0x1p53 < share)
                ADD(runs[side], SAMPLE(0), native(name, 0));
        }
    }
}

static void two_runs_of_one_program_do_not_differ_at_any_rates(void **state)
{
    static const uint64_t periods[] = {1000000, 1003009, 4000000, 10101010, 50000000};
    for (size_t i = 0; i < ARRAY_LENGTH(periods); i++) {
        facts[i % 2].period_ns = periods[i];
        sample_by_chance(OLD, 2 * i + 1, 1);
        sample_by_chance(NEW, 2 * i + 2, 1);
        assert_contains(diff(), "No function's own cost has changed");
        assert_true(count_rows("noise") > 200);
        end_runs(state);
        begin_runs(state);
    }
}

static void one_slow_function_is_found_among_many_at_another_rate(void **state)
{
    (void)state;
    facts[OLD].period_ns = 4000000;
    sample_by_chance(OLD, 1, 1);
    sample_by_chance(NEW, 2, 5);
    assert_contains(diff(), " f10 [lua]\n\n");
    assert_int_equal(count_rows("slower"), 1);
    assert_int_equal(count_rows("faster"), 0);
}

static void a_slower_machine_is_drift_and_hides_no_larger_change(void **state)
{
    (void)state;
    spend("a", 3000, 3600);
    spend("b", 2000, 2400);
    spend("c", 1000, 1200);
    spend("doubled", 1000, 2400);
    assert_contains(diff(), "Drift: The median function changed by +20%.");
    assert_contains(output,
                    "Function\nslower +1.40 s +140% 223 ms 1.00 s 2.40 s doubled [lua]\n\n");
    assert_int_equal(count_rows("drift"), 3);
}

static void the_heaviest_function_does_not_pass_for_drift(void **state)
{
    (void)state;
    spend("heavy", 5000, 6000);
    spend("light", 200, 200);
    assert_contains(diff(), "Function\nslower +1.00 s +20%");
}

static void the_only_busy_function_does_not_pass_for_drift(void **state)
{
    (void)state;
    spend("kernel", 5000, 4200);
    spend("rare", 3, 3);
    assert_contains(diff(), "Function\nfaster -800 ms -16%");
    assert_contains(output, "in all: faster\n");
}

static void runs_of_different_lengths_are_compared_by_shares_if_asked(void **state)
{
    (void)state;
    spend("a", 600, 1700);
    spend("b", 380, 1100);
    spend("grown", 20, 200);
    assert_contains(diff(), "--normalize");
    assert_int_equal(count_rows("slower"), 3);
    options.normalize = true;
    assert_contains(diff(), "multiplied by 3,");
    assert_contains(output, "Function\nmore +140 ms +233% 90 ms 60 ms 200 ms grown [lua]\n\n");
}

static void a_wait_is_measured_but_the_place_of_a_queued_thread_is_chance(void **state)
{
    (void)state;
    for (enum side side = OLD; side <= NEW; side++) {
        facts[side].wall = true;
        facts[side].period_ns = 10000000;
        SPEND(side, 1, SAMPLE(.weight = side == OLD ? 30 : 60, .stack_flags = SWV_STACK_WAITING),
              native("sleep", 0));
        SPEND(side, 20, SAMPLE(.weight = 2, .stack_flags = SWV_STACK_QUEUED),
              native(side == OLD ? "here" : "there", 0));
    }
    assert_contains(diff(), " 300 ms 600 ms sleep [lua]\n\n");
    assert_contains(output, "Function\nslower +300 ms");
    assert_contains(output, "noise -400 ms - 1.40 s 400 ms 0.0 ms here [lua]\n");
}

static void allocate(enum side side, int count, const char *size, const char *name)
{
    struct swvi_label label = {SIZE_LABEL, size};
    SPEND(side, count, SAMPLE(.weight = 1 << 20, .labels = &label, .label_count = 1),
          native(name, 0));
}

static void large_blocks_are_exact_and_small_ones_are_chance(void **state)
{
    (void)state;
    for (enum side side = OLD; side <= NEW; side++) {
        facts[side].interval = 1 << 20;
        facts[side].period_ns = 1;
        allocate(side, side == OLD ? 3 : 1, "1048576", "large");
        allocate(side, side == OLD ? 3 : 9, "16", "small");
        allocate(side, 2, "1048576", "same");
    }
    allocate(NEW, 1, "1048576", "added");
    assert_contains(diff(), "Function\nless -2.0 MiB -67% 0 B 3.0 MiB 1.0 MiB large [lua]\n"
                            "more +1.0 MiB new 0 B 0 B 1.0 MiB added [lua]\n\n");
    assert_contains(output, "noise +6.0 MiB +200% 12.1 MiB 3.0 MiB 9.0 MiB small [lua]\n");
    assert_contains(output, "8.0 MiB allocated in 8 samples");
}

static void names_stay_text_and_a_run_may_be_empty(void **state)
{
    (void)state;
    facts[OLD].command = options.names[OLD] = HOSTILE;
    spend(HOSTILE, 100, 0);
    assert_contains(diff(), "gone 35 ms 100 ms 0.0 ms " HOSTILE_SHOWN(";"));
    assert_null(strchr(output, '\x1b'));
    options.normalize = true;
    assert_null(strstr(diff(), "nan"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNS_TEST(changes_come_heaviest_first_and_noise_apart),
        RUNS_TEST(the_caller_through_which_it_changed_is_named),
        RUNS_TEST(two_runs_of_one_program_do_not_differ_at_any_rates),
        RUNS_TEST(one_slow_function_is_found_among_many_at_another_rate),
        RUNS_TEST(a_slower_machine_is_drift_and_hides_no_larger_change),
        RUNS_TEST(the_heaviest_function_does_not_pass_for_drift),
        RUNS_TEST(the_only_busy_function_does_not_pass_for_drift),
        RUNS_TEST(runs_of_different_lengths_are_compared_by_shares_if_asked),
        RUNS_TEST(a_wait_is_measured_but_the_place_of_a_queued_thread_is_chance),
        RUNS_TEST(large_blocks_are_exact_and_small_ones_are_chance),
        RUNS_TEST(names_stay_text_and_a_run_may_be_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
