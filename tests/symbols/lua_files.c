/* A script names Lua functions only while it is the text that the VM loaded. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbols/origin.h"
#include "tests/symbols/lua_fixture.h"

/* Two texts with a function on one line. */
#define OLD "printf '\\nfunction old()\\nend\\n' >"
#define NEW "printf '\\nfunction new()\\nend\\n' >"

static const char *name_in(struct swvi_process *process, const char *source)
{
    return name_of(process, lua_frame(source, 2));
}

/* A file's times, and a process's, are as coarse as the kernel's tick. */
static void let_a_tick_pass(void)
{
    usleep(30000);
}

static void a_file_in_doubt_gives_no_name(void **state)
{
    (void)state;
    shell(OLD "app.lua && mkfifo pipe.lua && mkdir folder.lua && cp app.lua changed.lua && "
              "cp app.lua older.lua && ln -s loop.lua loop.lua && "
              "printf '\\033Lua\\nfunction f()' >compiled.lua");
    struct swvi_process *process = start_process(getpid());
    let_a_tick_pass();
    shell("echo >>changed.lua && cp -p app.lua older.lua");
    assert_string_equal(name_in(process, "app.lua"), "old");
    char too_long[2 * PATH_MAX] = "";
    memset(too_long, 'x', sizeof too_long - 1);
    const char *const doubtful[] = {"absent.lua",   "pipe.lua", "folder.lua", "changed.lua", NULL,
                                    "compiled.lua", "loop.lua", "older.lua",  too_long};
    for (size_t i = 0; i < ARRAY_LENGTH(doubtful); i++)
        assert_string_equal(name_in(process, doubtful[i]), "hint");
}

/* Each change is tried before the script is first read, and after. */
static void expect_after(const char *change, const char *source, const char *expected)
{
    for (int read_first = 0; read_first < 2; read_first++) {
        shell("rm -rf * && mkdir -p app/lib next/lib && " OLD "app/lib/m.lua && " NEW
              "next/lib/m.lua && ln -s app current && ln -s \"$PWD/current/lib\" absolute");
        struct swvi_process *process = start_process(0);
        if (read_first)
            assert_string_equal(name_in(process, source), "old");
        let_a_tick_pass();
        shell("%s", change);
        if (strcmp(name_in(process, source), expected) != 0)
            fail_msg("after `%s`, %s gave %s", change, source, name_in(process, source));
    }
}

static void a_script_that_is_replaced_gives_no_more_names(void **state)
{
    (void)state;
    expect_after(NEW "app/lib/m.lua", "app/lib/m.lua", "hint");
    expect_after("mv next/lib/m.lua app/lib", "app/lib/m.lua", "hint");
    expect_after("ln -sfn next current", "current/lib/m.lua", "hint");
    expect_after("ln -sfn next current", "absolute/m.lua", "hint");
    expect_after("ln -sfn next current && ln -sfn app current", "current/lib/m.lua", "hint");
    expect_after("mv app was && mv next app", "app/lib/m.lua", "hint");
}

static void other_changes_around_a_script_cost_no_name(void **state)
{
    (void)state;
    const char *change = "touch log app/log app/lib/log && rm -r next";
    expect_after(change, "./app//lib/m.lua", "old");
    expect_after(change, "absolute/../lib/m.lua", "old");
    expect_after("chmod go-rx app/lib", "current/lib/m.lua", "old");
}

static void a_script_that_was_read_outlasts_its_folders_times(void **state)
{
    (void)state;
    shell("mkdir app && " OLD "app/m.lua");
    struct swvi_process *process = start_process(0);
    assert_string_equal(name_in(process, "app/m.lua"), "old");
    let_a_tick_pass();
    shell("chmod 755 app && touch log");
    assert_string_equal(name_in(process, "app/m.lua"), "old");
    shell("mkdir next && " NEW "next/m.lua && mv app was && mv next app && touch app/log");
    assert_string_equal(name_in(process, "app/m.lua"), "hint");
}

static void one_look_at_a_script_answers_for_earlier_stacks(void **state)
{
    (void)state;
    shell(OLD "app.lua");
    struct swvi_process *process = start_process(0);
    uint64_t before = swvi_clock_ns(CLOCK_MONOTONIC);
    assert_string_equal(name_in(process, "app.lua"), "old");
    shell("rm app.lua");
    swv_frame frame = lua_frame("app.lua", 2);
    struct swvi_source_stack out = {0};
    assert_int_equal(swvi_resolve_taken(process, &frame, 1, before, &out), 0);
    assert_string_equal(out.frames[0].name, "old");
    assert_int_equal(swvi_resolve_taken(process, &frame, 1, swvi_clock_ns(CLOCK_MONOTONIC), &out),
                     0);
    assert_string_equal(out.frames[0].name, "hint");
    free(out.frames);
}

static bool went_by_position(struct swvi_process *process, const char *source, uint64_t taken_ns)
{
    swv_frame frame = lua_frame(source, 2);
    struct swvi_source_stack out = {0};
    assert_int_equal(swvi_resolve_taken(process, &frame, 1, taken_ns, &out), 0);
    bool result = out.frames[0].flags & SWV_FRAME_NAME_HINT;
    free(out.frames);
    return result;
}

static bool goes_by_position(struct swvi_process *process, const char *source)
{
    return went_by_position(process, source, swvi_clock_ns(CLOCK_MONOTONIC));
}

static void a_position_identifies_a_function_until_there_is_a_second_text(void **state)
{
    (void)state;
    struct swvi_process *process = start_process(0);
    uint64_t early = swvi_clock_ns(CLOCK_MONOTONIC);
    let_a_tick_pass();
    assert_true(goes_by_position(process, "late.lua"));
    shell(OLD "late.lua");
    assert_true(goes_by_position(process, "late.lua"));
    assert_true(goes_by_position(process, "late.lua"));
    shell(NEW "new.lua && mv new.lua late.lua");
    assert_false(goes_by_position(process, "late.lua"));

    /* The first file was never seen, but a stack is older than this one. */
    shell(NEW "unseen.lua");
    assert_false(went_by_position(process, "unseen.lua", early));
}

static void a_frame_that_does_not_fit_disproves_the_text(void **state)
{
    (void)state;
    shell(OLD "app.lua");
    swv_frame frames[] = {lua_frame("app.lua", 2), lua_frame("app.lua", 1)};
    struct swvi_process *process = start_process(0);
    frames[0].line = 3;
    assert_string_equal(name_of(process, frames[1]), "hint"); /* a host's wrapper */
    assert_string_equal(name_of(process, frames[0]), "old");
    frames[0].line = 4;
    assert_string_equal(name_of(process, frames[0]), "hint");
    assert_string_equal(name_in(process, "app.lua"), "hint");

    /* No function begins where its caller does. */
    frames[0].line = 3;
    frames[1].first_line = 3;
    struct swvi_source_stack out = {0};
    assert_int_equal(swvi_resolve(start_process(0), frames, 2, &out), 0);
    assert_int_equal(out.count, 2);
    assert_string_equal(out.frames[0].name, "hint");
    free(out.frames);
}

static void a_process_that_has_moved_has_no_relative_paths(void **state)
{
    (void)state;
    shell("mkdir other && " OLD "app.lua && " NEW "other/only.lua");
    char *absolute = realpath("app.lua", NULL);
    struct swvi_process *process = start_process(getpid());
    assert_string_equal(name_in(process, "app.lua"), "old");
    assert_int_equal(chdir("other"), 0);
    const char *moved = name_in(process, "app.lua"), *only = name_in(process, "only.lua");
    assert_int_equal(chdir(".."), 0);
    assert_string_equal(moved, "hint");
    assert_string_equal(only, "hint");
    assert_string_equal(name_in(process, "app.lua"), "hint");
    assert_string_equal(name_in(process, absolute), "old");
    free(absolute);
}

/* This program again, as a host that changes folder and only then begins to profile itself. */
static int run_as_host(const char *folder)
{
    if (chdir(folder) != 0)
        return 1;
    return fputs(name_in(meet_process(getpid()), "app.lua"), stdout) < 0;
}

static void expect_in_host(const char *before, const char *folder, const char *expected)
{
    struct run run = run_command(60, "%s " EMULATOR " /proc/%d/exe %s", before, getpid(), folder);
    assert_string_equal(run.out, expected);
    run_free(&run);
}

static void a_host_may_have_moved_before_it_profiles_itself(void **state)
{
    (void)state;
    shell("mkdir other && " OLD "app.lua && " NEW "other/app.lua");
    let_a_tick_pass();
    expect_in_host("", ".", "old");
    expect_in_host("", "other", "hint");
    /* Had it moved before it loaded the library, only its environment would tell. */
    expect_in_host("env PWD=\"$PWD/other\"", ".", "hint");
    expect_in_host("env PWD=/", ".", "old");
}

static void a_worker_holds_what_its_parent_loaded_before_a_deploy(void **state)
{
    (void)state;
    let_a_tick_pass();
    shell(NEW "app.lua");
    let_a_tick_pass();
    char *path = realpath("app.lua", NULL);
    pid_t worker = fork();
    if (!worker) {
        bool is_hint = strcmp(name_in(meet_process(getpid()), path), "hint") == 0;
        raise(SIGSTOP);
        _exit(!is_hint);
    }
    int status;
    assert_int_equal(waitpid(worker, &status, WUNTRACED), worker);
    const char *from_outside = name_in(meet_process(worker), path);
    kill(worker, SIGCONT);
    assert_int_equal(waitpid(worker, &status, 0), worker);
    assert_string_equal(from_outside, "hint");
    assert_int_equal(status, 0);
    free(path);
}

static void a_daemon_is_no_older_than_its_fork(void **state)
{
    (void)state;
    shell("mkfifo hold && " OLD "app.lua");
    let_a_tick_pass();
    int hold = open("hold", O_RDWR | O_CLOEXEC);
    shell("setsid -w sh -c '(read -r line <&3) >/dev/null 2>&1 & echo $! >pid' 3<hold");
    let_a_tick_pass();
    shell(NEW "later.lua");
    char *pid = read_file("pid", NULL);
    struct swvi_process *process = meet_process((pid_t)strtol(pid, NULL, 10));
    const char *before = name_in(process, "app.lua"), *after = name_in(process, "later.lua");
    close(hold);
    free(pid);
    assert_string_equal(before, "old");
    assert_string_equal(after, "hint");
}

static void nobody_knows_where_an_unwatched_process_ended(void **state)
{
    (void)state;
    shell(OLD "app.lua");
    char *directory = getcwd(NULL, 0);
    struct swvi_process_desc desc = {.directory = directory};
    clock_gettime(CLOCK_REALTIME, &desc.started);
    assert_string_equal(name_in(open_process(&desc), "app.lua"), "hint");
    free(directory);
}

static void a_recording_keeps_a_reloaded_script_apart(void **state)
{
    (void)state;
    need_tool("lua5.4");
    const char *body = "function M.%s() local t = os.clock() + 0.3 while os.clock() < t do end end";
    shell("for name in old new; do printf 'M = {}\\n%s\\n' $name >$name.lua; done", body);
    let_a_tick_pass();
    struct run run = run_command(
        120, BUILD_DIR "/bin/stackweave record -o p.folded -- lua5.4 -e '"
                       "dofile \"old.lua\" M.old() os.rename(\"new.lua\", \"old.lua\") "
                       "dofile \"old.lua\" local function after() M.new() end after()' && "
                       "grep ';after ' p.folded");
    assert_contains(run.out, "new (old.lua:2)");
    assert_null(strstr(run.out, "old (old.lua:2)"));
    run_free(&run);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return run_as_host(argv[1]);
    const struct CMUnitTest tests[] = {
        fixture_test(a_file_in_doubt_gives_no_name),
        fixture_test(a_script_that_is_replaced_gives_no_more_names),
        fixture_test(other_changes_around_a_script_cost_no_name),
        fixture_test(a_script_that_was_read_outlasts_its_folders_times),
        fixture_test(one_look_at_a_script_answers_for_earlier_stacks),
        fixture_test(a_position_identifies_a_function_until_there_is_a_second_text),
        fixture_test(a_frame_that_does_not_fit_disproves_the_text),
        fixture_test(a_process_that_has_moved_has_no_relative_paths),
        fixture_test(a_host_may_have_moved_before_it_profiles_itself),
        fixture_test(a_worker_holds_what_its_parent_loaded_before_a_deploy),
        fixture_test(a_daemon_is_no_older_than_its_fork),
        fixture_test(nobody_knows_where_an_unwatched_process_ended),
        fixture_test(a_recording_keeps_a_reloaded_script_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
