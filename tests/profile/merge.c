/* Several recordings as one. */
#include "profile/merge.h"
#include "tests/profile/checks.h"

#include <errno.h>
#include <string.h>

#define MS UINT64_C(1000000)

static swv_profile_error error = {.size = sizeof error};

static struct swvi_writer *open_run(struct swvi_run run)
{
    struct swvi_writer *writer;
    assert_int_equal(swvi_writer_open(NULL, &run, &writer, NULL), 0);
    return writer;
}

static swv_profile *close_run(struct swvi_writer *writer)
{
    swv_profile *profile = snapshot(writer);
    swvi_writer_free(writer);
    return profile;
}

static swv_profile *one_sample(struct swvi_run run, struct swvi_sample sample, const char *name)
{
    struct swvi_writer *writer = open_run(run);
    ADD(writer, sample, native(name, 0));
    return close_run(writer);
}

/* Frees the parts. Returns NULL if they do not fit. */
static swv_profile *merged(swv_profile *first, swv_profile *second)
{
    struct merge *merge = swvi_merge_create();
    swv_profile *sum = NULL;
    assert_int_equal(swvi_merge_add(merge, first, "a.swv", &error), 0);
    int result = swvi_merge_add(merge, second, "b.swv", &error);
    swv_profile_destroy(first);
    swv_profile_destroy(second);
    if (result != -EINVAL)
        assert_int_equal(result ? result : swvi_merge_finish(merge, &sum, &error), 0);
    swvi_merge_destroy(merge);
    return sum;
}

static void equal_stacks_are_stored_once_and_add_up(void **state)
{
    (void)state;
    struct swvi_writer *first = open_writer(NULL), *second = open_writer(NULL);
    struct swvi_writer *both = open_writer(NULL);
    add_fixture(first);
    add_namesakes(second); /* so that each item of the fixture has another number here */
    add_fixture(second);
    add_fixture(both);
    add_namesakes(both);
    add_fixture(both);
    swv_profile *sum = merged(close_run(first), close_run(second)), *whole = close_run(both);
    /* The fixture's nameless record of `parse` becomes equal to the named one. */
    for (enum table_name table = 0; table < TABLE_COUNT; table++)
        assert_int_equal(count_of(sum, table), count_of(whole, table) - (table == FUNCTIONS));
    assert_int_equal(sum->run.lost, 2 * fixture_run.lost);
    assert_int_equal(sum->run.unseen_ns, 2 * fixture_run.unseen_ns);
    assert_string_equal(string_at(sum, sum->run.command), fixture_run.command);
    char *expected = export_text(whole, SWV_FORMAT_FOLDED, 0);
    assert_folded(sum, 0, expected);
    free(expected);
    swv_profile_destroy(whole);
}

static void different_units_and_clocks_are_refused(void **state)
{
    (void)state;
    struct swvi_run cpu = fixture_run, wall = cpu, bytes = cpu, timer = cpu;
    wall.wall = true;
    bytes.interval = 4096;
    timer.clock = "another";
    assert_null(merged(one_sample(cpu, SAMPLE(0), "f"), one_sample(wall, SAMPLE(0), "f")));
    assert_contains(error.text, "different clocks: a.swv has CPU time, but b.swv has wall time");
    assert_null(merged(one_sample(bytes, SAMPLE(0), "f"), one_sample(cpu, SAMPLE(0), "f")));
    assert_contains(error.text, "different units: a.swv has bytes allocated, but b.swv has CPU");

    swv_profile *live = one_sample(bytes, SAMPLE(0), "f"), *old = one_sample(wall, SAMPLE(0), "f");
    live->run.live_only = 1;
    assert_null(merged(one_sample(bytes, SAMPLE(0), "f"), live));
    assert_contains(error.text, "b.swv has bytes live at the end");
    old->minor_version = 0;
    assert_null(merged(old, one_sample(wall, SAMPLE(0), "f")));
    assert_contains(error.text, "b.swv tells waiting from running, but a.swv has");

    assert_folded(merged(one_sample(cpu, SAMPLE(0), "f"), one_sample(timer, SAMPLE(0), "f")), 0,
                  "f 2\n");
}

/* Two stacks take turns, so one carry for both would give all of the halves to one of them. */
static void each_rate_counts_for_its_own_time(void **state)
{
    (void)state;
    struct swvi_run slow = fixture_run;
    slow.period_ns = 5 * MS / 2;
    slow.lost = 4;
    struct swvi_writer *writer = open_run(slow);
    for (int i = 0; i < 200; i++)
        ADD(writer, SAMPLE(0), native(i % 2 ? "odd" : "even", 0));
    swv_profile *sum = merged(close_run(writer), one_sample(fixture_run, SAMPLE(.weight = 7), "f"));
    assert_int_equal(sum->run.period_ns, MS);
    assert_int_equal(sum->run.lost, 10 + fixture_run.lost);
    assert_folded(sum, 0, "even 250\nodd 250\nf 7\n");
}

static void many_small_stacks_are_not_all_rounded_one_way(void **state)
{
    (void)state;
    struct swvi_run slow = fixture_run;
    slow.period_ns = 14 * MS / 10;
    struct swvi_writer *writer = open_run(slow);
    for (int line = 1; line <= 100; line++)
        ADD(writer, SAMPLE(0), script("g", "a.lua", 1, line, 0));
    assert_folded(merged(close_run(writer), one_sample(fixture_run, SAMPLE(0), "f")), 0,
                  "g (a.lua:1) 140\nf 1\n");
}

/* Each run takes 200 ms and has a sample at 10 ms. The later one is given first. */
static void expect_timeline(uint64_t later_ms, uint64_t sample_ms, uint64_t duration_ms)
{
    struct swvi_run later = fixture_run;
    later.start_unix_ns += later_ms * MS;
    swv_profile *sum = merged(one_sample(later, SAMPLE(.time_ns = 10, .weight = 2), "f"),
                              one_sample(fixture_run, SAMPLE(.time_ns = 10), "f"));
    assert_int_equal(sum->run.start_unix_ns, fixture_run.start_unix_ns);
    assert_int_equal(sum->run.duration_ns, duration_ms * MS);
    assert_int_equal(time_since_start(sum, sample_at(sum, 1)), 10 * MS);
    assert_int_equal(time_since_start(sum, sample_at(sum, 2)), sample_ms * MS);
    assert_int_equal(sample_at(sum, 2)->weight, 2);
    swv_profile_destroy(sum);
}

static void runs_are_put_in_order_and_gaps_are_closed(void **state)
{
    (void)state;
    expect_timeline(50, 60, 250);
    expect_timeline(200, 210, 400);
    expect_timeline(86400000, 210, 400);
}

static void other_commands_with_one_process_id_stay_apart(void **state)
{
    (void)state;
    struct swvi_run first = fixture_run, second = fixture_run;
    first.command = "redis";
    second.command = "nginx";
    swv_profile *sum =
        merged(one_sample(first, SAMPLE(.process_name = "redis", .time_ns = 1), "f"),
               one_sample(second, SAMPLE(.process_name = "nginx", .time_ns = 2), "f"));
    assert_string_equal(string_at(sum, sum->run.command), "redis + nginx");
    for (uint32_t i = 1; i <= 2; i++) {
        const struct thread *thread = thread_at(sum, sample_at(sum, i)->thread);
        assert_int_equal(thread->pid, i == 1 ? 100 : 10000100);
        assert_string_equal(string_at(sum, thread->process_name), i == 1 ? "redis" : "nginx");
    }
    swv_profile_destroy(sum);
}

static swv_profile *twins(const char *first, const char *second)
{
    struct swvi_writer *writer = open_writer(NULL);
    for (uint32_t i = 1; i <= 2; i++) {
        swv_source_frame twin = script(i == 1 ? first : second, "a.lua", 1, 1, 0);
        twin.definition = 7;
        twin.instance = i;
        ADD(writer, SAMPLE(.weight = i), twin);
    }
    return close_run(writer);
}

static void twins_keep_their_names_whichever_came_first(void **state)
{
    (void)state;
    assert_folded(merged(twins("a", "b"), twins("c", "a")), 0,
                  "a (a.lua:1) 3\nb (a.lua:1) 2\nc (a.lua:1) 1\n");
}

static void a_function_is_not_split_by_records_without_digests(void **state)
{
    (void)state;
    struct swvi_writer *first = open_writer(NULL), *second = open_writer(NULL);
    swv_source_frame named = script("f", "a.lua", 1, 2, 0);
    ADD(first, SAMPLE(0), script(NULL, "a.lua", 1, 2, 0));
    ADD(first, SAMPLE(0), named);
    ADD(first, SAMPLE(0), script("callback", "a.lua", 1, 2, 0));
    named.definition = 7;
    ADD(second, SAMPLE(0), named);
    assert_folded(merged(close_run(first), close_run(second)), 0, "f (a.lua:1) 4\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_stacks_are_stored_once_and_add_up),
        cmocka_unit_test(different_units_and_clocks_are_refused),
        cmocka_unit_test(each_rate_counts_for_its_own_time),
        cmocka_unit_test(many_small_stacks_are_not_all_rounded_one_way),
        cmocka_unit_test(runs_are_put_in_order_and_gaps_are_closed),
        cmocka_unit_test(other_commands_with_one_process_id_stay_apart),
        cmocka_unit_test(twins_keep_their_names_whichever_came_first),
        cmocka_unit_test(a_function_is_not_split_by_records_without_digests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
