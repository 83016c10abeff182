/* The recorder wakes seldom, and still comes when it is needed. */
#include "cli/record/pace.h"
#include "runtime/sampler/ring.h"
#include "tests/support/profiles.h"

#define HOST TEST_BIN_DIR "/watching_host "

/* Its two threads are due to wake once a second each, and four times if the program works. */
static void an_idle_program_hardly_wakes_the_recorder(void **state)
{
    (void)state;
    assert_in_range(run_expecting(0, RECORD "-- " HOST "idles"), 0, 15);
}

static void nor_on_a_kernel_that_waits_on_one_futex_at_a_time(void **state)
{
    (void)state;
    assert_in_range(run_expecting(0, HOST "old-kernel " RECORD "-- " HOST "idles"), 0, 15);
}

static void a_busy_program_wakes_it_a_few_times_a_second(void **state)
{
    (void)state;
    assert_in_range(run_expecting(0, RECORD "-- " HOST "works"), 0, 40);
    assert_at_least(weight_of("spin"), 30);
}

/* At one sample a second, it is not a sample that calls. */
static void a_library_that_is_loaded_calls_it(void **state)
{
    (void)state;
    assert_at_least(run_expecting(0, RECORD "-F 1 -- " HOST "loads"), 1);
}

static void it_goes_idle_only_with_every_sample_in_the_file(void **state)
{
    (void)state;
    run_expecting(0,
                  RECORD "-- " HOST "kills; " STACKWEAVE_COMMAND " export out.swv -o out.folded");
    assert_at_least(weight_of("spin"), 25);
}

static void no_pause_puts_off_a_flush_or_lets_a_ring_fill(void **state)
{
    (void)state;
    for (uint64_t ms = 0; ms < 3000; ms += 7) {
        struct swvi_round round = {.has_samples = true,
                                   .since_news_ns = ms * NS_PER_MS,
                                   .since_flush_ns = ms % 250 * NS_PER_MS};
        struct swvi_pause pause = swvi_pause_after(&round);
        assert_in_range(round.since_flush_ns + pause.length_ns, 1, 250 * NS_PER_MS);
        assert_int_equal(pause.calls, RING_CALL_MODULE | RING_CALL_FILLING);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_scratch_folder, leave_scratch_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_idle_program_hardly_wakes_the_recorder),
        TEST(nor_on_a_kernel_that_waits_on_one_futex_at_a_time),
        TEST(a_busy_program_wakes_it_a_few_times_a_second),
        TEST(a_library_that_is_loaded_calls_it),
        TEST(it_goes_idle_only_with_every_sample_in_the_file),
        cmocka_unit_test(no_pause_puts_off_a_flush_or_lets_a_ring_fill),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
