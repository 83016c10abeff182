/* The record and doctor commands, as a user meets them. */
#include <string.h>
#include <unistd.h>

#include "tests/support/profiles.h"

#define DOCTOR STACKWEAVE_COMMAND " doctor "

static void write_text(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

/* Looks in both stdout and stderr. */
static void expect_text(int status, const char *command, const char *text)
{
    struct run run = run_command(WATCHDOG_SECONDS, "%s 2>&1", command);
    assert_contains(run.out, text);
    assert_int_equal(run.status, status);
    run_free(&run);
}

static void weaves_a_stock_lua_program(void **state)
{
    (void)state;
    write_text("app.lua", "local function callback(c) for i = 1, 1e5 do end return c end\n"
                          "local function compare(a, b) a:gsub('.', callback) return a < b end\n"
                          "local function body() table.sort({'b', 'a'}, compare) end\n"
                          "local function guarded() coroutine.resume(coroutine.create(body)) end\n"
                          "while os.clock() < 0.2 do pcall(guarded) end print(42)\n");
    assert_int_equal(run_expecting(0, RECORD "-- lua5.4 app.lua"), 42);
    long ordered = weight_of("app.lua:0\\);[^;]*pcall[^;]*;guarded .*coroutine.resume.*;body "
                             ".*table.sort.*;compare .*string.gsub.*;callback \\(app.lua:1\\)");
    assert_at_least(ordered, 150);
    assert_int_equal(weight_of("callback \\("), ordered);
    assert_int_equal(weight_of("guarded .*lua_resume.*callback"), 0);

    run_expecting(0, RECORD "--vm-internals -- lua5.4 app.lua");
    assert_at_least(weight_of("guarded .*lua_resume.*callback"), 150);
    run_expecting(0, RECORD "--native-only -- lua5.4 app.lua");
    assert_int_equal(weight_of("app.lua"), 0);
    assert_at_least(weight_of("lua_resume"), 150);
}

static void keeps_names_of_collected_functions_and_closing_states(void **state)
{
    (void)state;
    write_text("gone.lua", "while os.clock() < 0.1 do\n"
                           "  load('for i = 1, 1e5 do end', '=fleeting')() collectgarbage() end\n"
                           "keep = setmetatable({}, {__gc = function()\n"
                           "  while os.clock() < 0.2 do for i = 1, 1e5 do end end end})\n");
    run_expecting(0, RECORD "-F 10000 -- lua5.4 gone.lua");
    assert_at_least(weight_of("fleeting:0"), 400);
    assert_at_least(weight_of("lua_close.*gone.lua:3"), 500);
}

static void calibrates_a_vm_that_is_loaded_late(void **state)
{
    (void)state;
    run_expecting(0, RECORD "-- " PLAIN_HOST "late-lua");
    assert_at_least(weight_of("late_lua;.*;late \\("), 30);
}

static void reports_a_vm_that_cannot_be_proved(void **state)
{
    (void)state;
    write_text("odd.c", "void lua_newstate(void) {} void lua_newthread(void) {}\n"
                        "void luaL_newstate(void) {} void lua_gettop(void) {}\n");
    run_expecting(0, C_COMPILER " -shared -fPIC -o odd.so odd.c");
    run_expecting(0, RECORD "-- env LD_PRELOAD=./odd.so lua5.4 -e 'for i = 1, 1e6 do end'");
    assert_true(report_holds("", "Lua 5.1 in odd.so was refused"));
    expect_text(1, DOCTOR "./odd.so", "refused");
}

static void exits_as_the_command_did(void **state)
{
    (void)state;
    run_expecting(7, RECORD "-- sh -c 'exit 7'");
    run_expecting(128 + 9, RECORD "-- " PLAIN_HOST "killed");
    assert_at_least(weight_of("just_burns"), 85);
}

static void summarises_on_stderr(void **state)
{
    (void)state;
    struct run run = run_command(WATCHDOG_SECONDS, RECORD "-- " PLAIN_HOST "burn >/dev/null");
    const char *parts[] = {"Samples:", "Hz achieved", "complete", "lost", "spin", "out.folded"};
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        assert_contains(run.err, parts[i]);
    assert_string_equal(run.out, "");
    run_free(&run);
}

static void names_what_is_wrong_before_running(void **state)
{
    (void)state;
    expect_text(127, RECORD "-- no-such-command", "command not found");
    expect_text(126, RECORD "-- /etc/passwd", "Permission denied");
    expect_text(2, RECORD, "no command");
    expect_text(2, RECORD "-F 0 -- touch ran", "-F");
    expect_text(2, RECORD "--unwinder other -- touch ran", "libunwind");
    expect_text(2, RECORD "--debug-dir absent -- touch ran", "No such file");
    expect_text(2, RECORD "-o out.txt -- touch ran", ".folded");
    expect_text(1, RECORD "-o absent/out.html -- touch ran", "No such file");
    assert_int_not_equal(access("ran", F_OK), 0);
}

static void reports_what_it_cannot_follow(void **state)
{
    (void)state;
    write_text("static.c", "#include <time.h>\n"
                           "int main(void) { while (clock() < CLOCKS_PER_SEC / 10) {} }\n");
    run_expecting(0, C_COMPILER " -static -o static static.c");
    expect_text(0, RECORD "-- ./static", "statically linked");
    expect_text(0, RECORD "-- sh -c ./static", "could not be followed");
    expect_text(0, RECORD "-- sh -c 'ulimit -f 100; exec " PLAIN_HOST "burn >/dev/null'",
                "ulimit -f");
}

static void follows_daemons_and_cleared_environments(void **state)
{
    (void)state;
    run_expecting(0, RECORD "-- " PLAIN_HOST "daemon");
    assert_at_least(weight_of("as_daemon;burn"), 85);
    run_expecting(0, RECORD "-- env -i " PLAIN_HOST "burn");
    assert_at_least(weight_of("just_burns"), 85);
    expect_text(0, RECORD "-- env -i /usr/bin/env", "ASAN_OPTIONS=verify_asan_link_order=0");
}

static void follows_every_way_of_running_a_program(void **state)
{
    (void)state;
    run_expecting(0, RECORD "-- " PLAIN_HOST "no-environment");
    assert_at_least(weight_of("just_burns"), 4 * 85);
}

static void keeps_every_finished_sample_of_a_killed_host(void **state)
{
    (void)state;
    for (int i = 0; i < 5; i++) {
        run_expecting(128 + 9, RECORD "-F 20000 --depth 1024 -- " PLAIN_HOST "killed-writing");
        assert_at_least(weight_of("just_burns"), 1700);
        assert_false(report_holds("", "wrote over"));
    }
}

static void passes_each_signal_on_once(void **state)
{
    (void)state;
    run_expecting(0, "setsid -w " RECORD "-- " PLAIN_HOST "signals-recorder");
}

static void lets_a_pipe_end_when_the_host_closes_it(void **state)
{
    (void)state;
    run_expecting(0,
                  RECORD "-- sh -c 'exec >&- 5>&-; until [ -d ended ]; do sleep 0.01; done' 5>&1 "
                         "| (cat; mkdir ended)");
    assert_int_equal(access("out.swv", F_OK), 0);
    expect_text(0,
                "ln -s /dev/stdout link.folded; " RECORD "-o link.folded " PLAIN_HOST "burn | cat",
                "just_burns;burn");
}

static void records_with_its_own_descriptors_closed(void **state)
{
    (void)state;
    run_expecting(0, RECORD "-- " PLAIN_HOST "burn <&- >&- 2>&-");
    assert_true(report_holds("", "just_burns"));
}

static void leaves_a_crash_handler_unsampled(void **state)
{
    (void)state;
    run_expecting(0, RECORD "-- " PLAIN_HOST "handles-faults");
    assert_at_least(weight_of("recovers_from_fault"), 150);
    assert_int_equal(weight_of("reports_a_crash"), 0);
}

static void follows_workers_that_change_user(void **state)
{
    (void)state;
    if (geteuid() != 0)
        skip_because("only root can change user");
    run_expecting(0, RECORD "-- " PLAIN_HOST "nobody");
    assert_at_least(weight_of("as_nobody;burn"), 45);
    assert_at_least(weight_of("as_nobody;in_child"), 45);
}

static void leaves_no_descriptor_and_no_file(void **state)
{
    (void)state;
    long descriptors = run_expecting(0, "ls /proc/self/fd | wc -l");
    assert_int_equal(run_expecting(0, RECORD "-- ls /proc/self/fd | wc -l"), descriptors);
    assert_int_equal(
        run_expecting(0, "mkdir own && cd own && TMPDIR=. " RECORD "-- true && ls -A | wc -l"), 2);
}

static void the_host_outlives_the_recorder(void **state)
{
    (void)state;
    run_expecting(0, RECORD "-- " PLAIN_HOST "kills-recorder; "
                            "until [ -d survived ]; do sleep 0.02; done");
}

static void counts_losses_while_the_recorder_is_stopped(void **state)
{
    (void)state;
    run_expecting(0, RECORD "-F 20000 --depth 1024 -- " PLAIN_HOST "stops-recorder");
    assert_at_least(weight_of("recurse"), 1000);
    assert_false(report_holds("", " 0 samples lost"));
}

static void withstands_a_host_that_writes_over_the_ring(void **state)
{
    (void)state;
    run_expecting(0, RECORD "-- " PLAIN_HOST "scribbles");
    assert_true(report_holds("", "wrote over their buffer"));
}

static void samples_blocked_threads_only_by_the_wall_clock(void **state)
{
    (void)state;
    run_expecting(0, RECORD "--wall -- " PLAIN_HOST "sleeps");
    assert_at_least(weight_of("sleeps;.*nanosleep"), 180);
    run_expecting(0, RECORD "-- " PLAIN_HOST "sleeps");
    assert_in_range(weight_of("sleeps"), 0, 10);
}

static void the_wall_clock_spares_sigwait_and_cancellation(void **state)
{
    (void)state;
    run_expecting(0, RECORD "--wall -- " PLAIN_HOST "sigwait");
    assert_at_least(weight_of("waits_for_all_signals"), 30);
    run_expecting(0, RECORD "--wall -F 20000 -- " PLAIN_HOST "cancel");
    assert_at_least(weight_of("waits_for_cancel"), 300);
}

static void ends_after_a_duration_and_lets_the_command_finish(void **state)
{
    (void)state;
    write_text("until.lua", "repeat local f = io.open('out.folded') until f\n"
                            "local t = os.clock() while os.clock() < t + 0.05 do end os.exit(3)\n");
    expect_text(2, RECORD "--duration 0 true", "'0' is no time");
    run_expecting(3, RECORD "--duration 0.3 -- lua5.4 until.lua");
    assert_in_range(weight_of("until.lua"), 1, 1000);
}

static void keeps_the_profile_when_interrupted(void **state)
{
    (void)state;
    write_text("stop.lua", "while os.clock() < 0.1 do for i = 1, 1e5 do end end\n"
                           "os.execute('kill -TERM ' .. arg[1]) while true do end\n");
    run_expecting(128 + 15, "sh -c 'exec " RECORD "-- lua5.4 stop.lua $$'");
    assert_at_least(weight_of("stop.lua"), 80);
}

static void gives_a_second_sampler_ebusy_and_takes_its_labels(void **state)
{
    (void)state;
    run_expecting(0, RECORD "-- " EMBEDDING_HOST "second-sampler");
    assert_true(report_holds("--label route=/login", "second_sampler_and_labels"));
}

static void scans_only_when_asked(void **state)
{
    (void)state;
    /* No rule can be derived either: nothing returns, and no call shows where it leads. */
    write_text("blind.c", "#include <stdlib.h>\n"
                          "void (*volatile next)(void);\n"
                          "void inner(void) {\n"
                          "    for (volatile int i = 0;; i++) if (i == 50000000) exit(0); }\n"
                          "void outer(void) { next = inner; for (;;) next(); }\n"
                          "int main(void) { next = outer; for (;;) next(); }\n");
    run_expecting(0, C_COMPILER " -O1 -fno-inline -fomit-frame-pointer -fno-unwind-tables "
                                "-fno-asynchronous-unwind-tables -o blind blind.c");
    run_expecting(0, RECORD "--scan 8 -- ./blind");
    assert_at_least(weight_of("^\\[truncated.*inner"), 3);
    assert_int_equal(weight_of("main;.*inner"), 0);
    run_expecting(0, RECORD "--scan 8 --show-scanned -- ./blind");
    assert_at_least(weight_of("main[^;]*;outer[^;]*;inner"), 3);
}

static void unwinds_with_libunwind(void **state)
{
    (void)state;
    if (!WITH_LIBUNWIND) {
        expect_text(1, RECORD "--unwinder libunwind -- true", "no libunwind");
        return;
    }
    run_expecting(0, RECORD "--unwinder libunwind -F 10000 -- " PLAIN_HOST "burn");
    assert_at_least(weight_of("main;just_burns;burn"), 600);
}

static void finds_debug_files_in_a_folder(void **state)
{
    (void)state;
    run_expecting(0, "mkdir debug && objcopy --only-keep-debug " PLAIN_HOST "debug/bare.debug && "
                     "objcopy -S --add-gnu-debuglink=debug/bare.debug " PLAIN_HOST "bare");
    run_expecting(0, RECORD "-- ./bare burn");
    assert_int_equal(weight_of("just_burns"), 0);
    run_expecting(0, RECORD "--debug-dir debug -- ./bare burn");
    assert_at_least(weight_of("just_burns"), 85);
    expect_text(0, DOCTOR "./bare", "bare: no symbols");
    expect_text(0, DOCTOR "--debug-dir debug ./bare", "bare.debug");
}

static void works_from_a_prefix_with_a_space(void **state)
{
    (void)state;
    run_expecting(0, "mkdir 'a b' && cp -r --parents " STACKWEAVE_COMMAND " " BUILD_DIR
                     "/lib*/stackweave 'a b' && './a b'" RECORD "-- " PLAIN_HOST "burn");
    assert_at_least(weight_of("just_burns"), 85);
}

static void doctor_names_clocks_and_vms(void **state)
{
    (void)state;
    expect_text(0, DOCTOR, "CPU timers");
    expect_text(0, DOCTOR "lua5.4", "Lua 5.4 is recognised");
    expect_text(0, DOCTOR PLAIN_HOST, "no VM that we know is loaded");
    expect_text(0, "echo '#!/bin/sh' >shim && chmod +x shim && " DOCTOR "./shim",
                "./shim is a script, so this is about its interpreter, /bin/sh");
    expect_text(1, DOCTOR "no-such-command", "command not found");
    expect_text(1, "prlimit --sigpending=0 " DOCTOR, "ulimit -i");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weaves_a_stock_lua_program),
        cmocka_unit_test(keeps_names_of_collected_functions_and_closing_states),
        cmocka_unit_test(calibrates_a_vm_that_is_loaded_late),
        cmocka_unit_test(reports_a_vm_that_cannot_be_proved),
        cmocka_unit_test(exits_as_the_command_did),
        cmocka_unit_test(summarises_on_stderr),
        cmocka_unit_test(names_what_is_wrong_before_running),
        cmocka_unit_test(reports_what_it_cannot_follow),
        cmocka_unit_test(follows_daemons_and_cleared_environments),
        cmocka_unit_test(follows_every_way_of_running_a_program),
        cmocka_unit_test(keeps_every_finished_sample_of_a_killed_host),
        cmocka_unit_test(passes_each_signal_on_once),
        cmocka_unit_test(lets_a_pipe_end_when_the_host_closes_it),
        cmocka_unit_test(records_with_its_own_descriptors_closed),
        cmocka_unit_test(leaves_a_crash_handler_unsampled),
        cmocka_unit_test(follows_workers_that_change_user),
        cmocka_unit_test(leaves_no_descriptor_and_no_file),
        cmocka_unit_test(the_host_outlives_the_recorder),
        cmocka_unit_test(counts_losses_while_the_recorder_is_stopped),
        cmocka_unit_test(withstands_a_host_that_writes_over_the_ring),
        cmocka_unit_test(samples_blocked_threads_only_by_the_wall_clock),
        cmocka_unit_test(the_wall_clock_spares_sigwait_and_cancellation),
        cmocka_unit_test(ends_after_a_duration_and_lets_the_command_finish),
        cmocka_unit_test(keeps_the_profile_when_interrupted),
        cmocka_unit_test(gives_a_second_sampler_ebusy_and_takes_its_labels),
        cmocka_unit_test(scans_only_when_asked),
        cmocka_unit_test(unwinds_with_libunwind),
        cmocka_unit_test(finds_debug_files_in_a_folder),
        cmocka_unit_test(works_from_a_prefix_with_a_space),
        cmocka_unit_test(doctor_names_clocks_and_vms),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
