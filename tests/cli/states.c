/* Reports and exports of a wall-clock recording: running, waiting and queued time. */
#include "tests/cli/scripts.h"
#include "tests/profile/checks.h"

/* 100 periods: 10 running, 5 queued, and 85 waiting, of which 15 have no stack. */
static void write_states(const char *path)
{
    struct swvi_run run = {.command = "lua app.lua",
                           .clock = "wall time",
                           .wall = true,
                           .period_ns = 1000000,
                           .start_ns = START_NS};
    struct swvi_writer *writer;
    assert_int_equal(swvi_writer_open(path, &run, &writer, NULL), 0);
    swv_source_frame top = native("main", 0), serve = script("serve", "app.lua", 3, 4, 0);
    for (uint64_t ms = 1; ms <= 10; ms++)
        ADD(writer, SAMPLE(.time_ns = ms, .activity = SWV_ACTIVITY_INTERPRETER), top, serve);
    ADD(writer, SAMPLE(.time_ns = 15, .weight = 5, .stack_flags = SWV_STACK_QUEUED), top, serve);
    struct swvi_sample wait = {.time_ns = 65, .weight = 50, .stack_flags = SWV_STACK_WAITING};
    ADD(writer, wait, top, serve, native("read", 0));
    wait.time_ns = 85, wait.weight = 20;
    ADD(writer, wait, top, native("poll", 0));
    wait.time_ns = 100, wait.weight = 15, wait.end = SWV_END_UNKNOWN;
    add_stack(writer, wait, NULL, 0);
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
}

static int set_up(void **state)
{
    if (install_in_scratch_folder(state))
        return -1;
    write_states("wall.swv");
    return write_fixture("cpu.swv");
}

static void the_report_splits_time_by_state(void **state)
{
    (void)state;
    expect_script(
        "stackweave report ../wall.swv | tr -s ' ' >report\n"
        "grep -x 'Rate: 1000 Hz achieved while running, 1000 Hz asked (clock: wall time)' report\n"
        "grep -xF 'States: 10.0% running (10 ms), 85.0% waiting (85 ms), 5.0% queued (5.0 ms)' "
        "report\n"
        "grep -xF 'Stacks: 85.0% complete; 15.0% not seen' report\n"
        "grep -F 'Self time interpreter JIT GC native waiting queued Total' report\n"
        "grep -F '15.0% 15 ms 10.0 - - - - 5.0 65.0% 10.0 - - - 50.0 5.0 serve' report\n"
        "stackweave report ../cpu.swv >report; lacks States: report; lacks queue report");
}

static void each_state_has_its_root_and_can_be_hidden(void **state)
{
    (void)state;
    expect_script(
        "folded() { stackweave export -f folded \"$@\" | LC_ALL=C sort | paste -sd'|'; }\n"
        "running='main;serve (app.lua:3) 10'\n"
        "queued='[queued for a CPU];main;serve (app.lua:3) 5'\n"
        "waiting='[waiting];[stack not seen] 15|[waiting];main;poll 20|'\n"
        "waiting+='[waiting];main;serve (app.lua:3);read 50'\n"
        "same \"$queued|$waiting|$running\" folded ../wall.swv\n"
        "same \"$running\" folded ../wall.swv --state running\n"
        "same \"$waiting\" folded ../wall.swv --state waiting\n"
        "same \"$queued|$running\" folded ../wall.swv --state running --state queued\n"
        "stackweave export ../wall.swv --state waiting -o copy.swv 2>/dev/null\n"
        "same \"$waiting\" folded copy.swv\n"
        "says 0 '[waiting];[outside scripts] 20' folded copy.swv --scripts");
}

static void every_format_tells_the_states(void **state)
{
    (void)state;
    expect_script("for file in a.html a.speedscope.json a.gecko.json a.pb.gz; do\n"
                  "  stackweave export ../wall.swv -o $file; zcat -f $file >$file.text\n"
                  "  grep -qF '[waiting]' $file.text; grep -qF '[queued for a CPU]' $file.text\n"
                  "done\n"
                  "grep -q '\"Idle\"' a.gecko.json");
}

static void a_state_that_cannot_be_told_is_refused(void **state)
{
    (void)state;
    expect_script("says 2 'running, waiting or queued' stackweave report ../wall.swv --state idle\n"
                  "says 1 'record --wall' stackweave report ../cpu.swv --state waiting\n"
                  "old=" SOURCE_DIR "/tests/profile/recording/data/version-1.0.swv\n"
                  "says 1 'release 1.1 or later' stackweave report $old --state running\n"
                  "stackweave report $old >report; lacks States: report");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_report_splits_time_by_state),
        cmocka_unit_test(each_state_has_its_root_and_can_be_hidden),
        cmocka_unit_test(every_format_tells_the_states),
        cmocka_unit_test(a_state_that_cannot_be_told_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up, leave_scratch_folder);
}
