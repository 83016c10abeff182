/* Crash reports and dumps, of a program that installs the handler and under `stackweave catch`. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stackweave/crash.h>
#include <stackweave/vm.h>

#include "tests/runtime/crash/scenes.h"

static void names_signal_address_and_line(void **state)
{
    (void)state;
    char *source = read_file(SOURCE_DIR "/tests/runtime/crash/victim/faults.c", NULL), place[64];
    *strstr(source, "the faulting line") = '\0';
    snprintf(place, sizeof place, "faults.c:%d\n", count_of(source, "\n") + 1);
    free(source);
    run_scene("segv", 128 + SIGSEGV);
    assert_one_whole_report();
    assert_in_order(last.err, "stackweave: SIGSEGV at address 0x10 (address not mapped)", "#0",
                    "crash_victim", "+0x", NAMES, "#0", " bad_store at ", place, "#1", " segv at ",
                    "#2", " main at ");
}

static void reports_each_signal(void **state)
{
    (void)state;
    static const struct {
        const char *scene, *heading;
        int number;
    } cases[] = {{"bus", "SIGBUS at address 0x", SIGBUS},
                 {"ill", "SIGILL at address 0x", SIGILL},
                 {"fpe", "SIGFPE", SIGFPE},
                 {"aborts", "SIGABRT in thread", SIGABRT},
                 {"null_call", "SIGSEGV at address 0x0 ", SIGSEGV}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        run_scene(cases[i].scene, 128 + cases[i].number);
        assert_one_whole_report();
        assert_in_order(last.err, cases[i].heading, NAMES, cases[i].scene, " main at ");
    }
}

static void shows_both_ends_of_an_overflow(void **state)
{
    (void)state;
    assert_overflow("overflow", " recurse at ", " more times\n", " main at ");
    assert_overflow("ping", " pong at ", " more times\n", " main at ");
    assert_overflow("irregular", " wander at ", " frames omitted\n", " irregular at ");
    assert_overflow("tiny_altstack", " recurse at ", " more times\n", " main at ");
}

static void reports_overflow_in_any_thread(void **state)
{
    (void)state;
    assert_overflow("thread_overflow", " recurse at ", " more times\n", " worker at ");
    assert_overflow("masked_overflow", " recurse at ", " more times\n", " worker at ");
    assert_overflow("older_thread_overflow", " recurse at ", " more times\n", " worker at ");
    assert_overflow("c11_overflow", " recurse at ", " more times\n", " c11_worker at ");
}

static void reports_once_when_threads_crash_together(void **state)
{
    (void)state;
    run_scene("together", 128 + SIGSEGV);
    assert_one_whole_report();
    assert_in_order(named_part(), " bad_store at ", " meet_then_segv at ");
}

static void exit_waits_for_a_report(void **state)
{
    (void)state;
    run_scene("exit_during_report", 128 + SIGSEGV);
    assert_one_whole_report();
}

static void reports_from_inside_malloc(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the heap is the sanitizer's");
    run_scene("corrupt_heap", 128 + SIGABRT);
    assert_one_whole_report();
    assert_in_order(named_part(), "abort", "malloc", " corrupt_heap at ");
}

static void reports_in_hard_places(void **state)
{
    (void)state;
    run_scene("no_descriptors", 128 + SIGSEGV);
    assert_contains(named_part(), " bad_store at ");
    run_scene("in_child", 0);
    assert_in_order(named_part(), " bad_store at ", " in_child at ");
    run_scene("database_on_stderr", 128 + SIGSEGV);
    char *database = read_file("database", NULL);
    assert_string_equal(database, "");
    free(database);
    run_scene("closed_pipe", 128 + SIGABRT);
}

static void honours_a_handler_that_gives_up(void **state)
{
    (void)state;
    static const struct {
        const char *arguments;
        int status;
    } cases[] = {{"segv reraises earlier", 128 + SIGSEGV},
                 {"segv reraises later,nodefer", 128 + SIGSEGV},
                 {"thread_segv kills earlier", 128 + SIGSEGV},
                 {"segv resets later", 128 + SIGSEGV},
                 {"segv returns resethand", 128 + SIGSEGV},
                 {"segv exits earlier", 42},
                 {"segv gives_abort earlier", 128 + SIGABRT}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        run_scene(cases[i].arguments, cases[i].status);
        assert_one_whole_report();
        assert_string_equal(last.out, "host handler\n");
        assert_in_order(last.err, "SIGSEGV at address 0x10 ", NAMES, "  #0 ", " bad_store at ",
                        "#1");
    }
    run_scene("aborts returns abrt", 128 + SIGABRT);
    assert_one_whole_report();
    assert_string_equal(last.out, "host handler\n");
}

static void says_nothing_of_handled_faults(void **state)
{
    (void)state;
    static const char *const scenes[] = {"write_barrier unprotects earlier",
                                         "write_barrier unprotects later",
                                         "probe_then_exit jumps earlier",
                                         "probe_then_exit jumps later,nodefer",
                                         "sees_its_own_actions",
                                         "raise_abort_and_go_on returns abrt",
                                         "probe_then_exit needs_room earlier"};
    for (size_t i = 0; i < ARRAY_LENGTH(scenes); i++) {
        run_scene(scenes[i], 0);
        assert_string_equal(last.err, "");
    }
    run_scene("probe_then_abort jumps earlier", 128 + SIGABRT);
    assert_in_order(last.err, "stackweave: SIGABRT", NAMES, " aborts");
    run_scene("probe_then_overflow jumps earlier", 42);
    assert_in_order(last.err, "stack overflow", NAMES, " recurse at ", " main at ");
}

static void dumps_all_threads_and_goes_on(void **state)
{
    (void)state;
    run_scene("dump", 0);
    assert_string_equal(last.out, "went on\n");
    assert_in_order(named_part(), "thread ", " dump at ", "\"locker\":", " stuck_on_lock at ",
                    "thread ", " spinning at ", "thread ", "blocks SIGURG");
    assert_int_equal(count_of(named_part(), "\nthread "), 4);
}

static void dumps_threads_that_seem_out_of_reach(void **state)
{
    (void)state;
    run_scene("dump_masked_workers", 0);
    run_scene("dump_held_up", 0);
    assert_contains(named_part(), " held_up at ");
}

static int wait_status_of(const char *command)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        struct rlimit limit;
        getrlimit(RLIMIT_CORE, &limit);
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_CORE, &limit);
        execl("/bin/sh", "sh", "-c", "exec $0 segv 2>report", command, (char *)NULL);
        _exit(127);
    }
    waitpid(child, &status, 0);
    return status;
}

static void dumps_core_as_it_would_have(void **state)
{
    (void)state;
    char pattern = '|';
    FILE *file = fopen("/proc/sys/kernel/core_pattern", "r");
    if (file) {
        pattern = (char)getc(file);
        fclose(file);
    }
    if (pattern == '|' || pattern == '/' || pattern == '@')
        skip_because("cores would go outside the test's folder");
    int plain = wait_status_of(PLAIN);
    if (!WCOREDUMP(plain))
        skip_because("no core is dumped here");
    assert_int_equal(wait_status_of(victim), plain);
    char *report = read_file("report", NULL);
    assert_contains(report, NAMES);
    free(report);
}

static void write_script(const char *script)
{
    write_file("app.lua", script, strlen(script));
    setenv("LUA_CPATH", TEST_LIB_DIR "/?.so", 1);
}

static const char calls_buggy[] = "local buggy = require 'buggy'\n"
                                  "local function handle(request)\n"
                                  "  local reply = buggy[request](1)\n"
                                  "  return reply\n"
                                  "end\n"
                                  "assert(pcall(handle, arg[1]))\n";

/* The bad pointer comes long after the loop has been compiled. */
static const char faults_in_a_trace[] =
    "local ffi = require 'ffi'\n"
    "good = ffi.new('int[1]') cells = ffi.new('int *[2]', good, ffi.cast('int *', 16))\n"
    "local function fill() for i = 1, 1e5 do cells[bit.rshift(i, 16)][0] = i end end\n"
    "fill()\n";

static void shows_the_line_of_a_loaded_lua(void **state)
{
    (void)state;
    write_script(calls_buggy);
    static const char *const scenes[] = {"late_lua", "late_luajit"};
    for (size_t i = 0; i < ARRAY_LENGTH(scenes); i++) {
        run_scene(scenes[i], 128 + SIGSEGV);
        assert_one_whole_report();
        assert_in_order(named_part(), "poke", "lua_module.c:", "handle at app.lua:3", "app.lua:6",
                        " main at ");
    }
}

static void reports_a_luajit_trace(void **state)
{
    (void)state;
    write_script(faults_in_a_trace);
    run_scene("late_luajit", 128 + SIGSEGV);
    assert_contains(last.err, "SIGSEGV at address 0x10 ");
    assert_in_order(named_part(), "#0", "fill at app.lua:3 [jit]", "app.lua:4", " main at ");
    assert_null(strstr(named_part(), "[truncated"));
}

/* The rest is for one form alone. */

static void dumps_by_call(void **state)
{
    (void)state;
    run_scene("dump_blocks_everything", 0);
    run_scene("dump_by_call", 0);
    assert_in_order(named_part(), " dump_by_call at ", " main at ", "\nthread ");
}

static void shows_the_outer_end_however_deep(void **state)
{
    (void)state;
    run_scene("huge_overflow", 128 + SIGSEGV);
    assert_in_order(named_part(), " recurse at ", "too deep", " overflow at ", " worker at ");
}

static void reports_jit_code(void **state)
{
    (void)state;
#ifndef __x86_64__
    skip_because("the test's machine code is for x86-64");
#endif
    run_scene("in_jit_code", 128 + SIGSEGV);
    assert_one_whole_report();
    assert_in_order(last.err, " compiled\\x0a\\xc2\\x9b\\xffstore [jit]\n", NAMES,
                    " compiled\\x0a\\xc2\\x9b\\xffstore [jit]\n", " in_jit_code at ");
}

/* Those of the second scene are parted from the interpreter by the count of a recursion. */
static void shows_inlined_helpers_inside_the_script(void **state)
{
    (void)state;
    run_scene("in_a_script", 128 + SIGSEGV);
    assert_in_order(named_part(), "#0 ", " segv at ", "\n       0x", " call_builtin at ", "\n  #",
                    " inner at toy:1 [inlined]\n  #", " outer at toy:2\n  #", " interpret at ");
    run_scene("in_a_deep_script", 128 + SIGSEGV);
    assert_in_order(named_part(), " call_builtin at ", " inner at ", " outer at ",
                    " repeated 39 more times\n  #", " interpret at ");
    assert_int_equal(count_of(named_part(), " call_builtin at "), 1);
}

static void marks_guessed_frames(void **state)
{
    (void)state;
#ifndef __x86_64__
    skip_because("the test's machine code is for x86-64");
#endif
    run_scene("in_undescribed_code", 128 + SIGSEGV);
    assert_one_whole_report();
    const char *leaf = WITH_ZYDIS ? " [derived]\n  #2 " : " [call-site check]\n  #2 ";
    assert_in_order(last.err, "#1 ", leaf, " [frame pointer]\n  #3 ", NAMES, "#1 ", leaf,
                    " in_undescribed_code at ", " [frame pointer]\n  #3 ");
}

/* Each byte of the frame's name and source takes four to show, and its marks come after them. */
static void keeps_the_marks_of_the_longest_frame(void **state)
{
    (void)state;
    run_scene("longest_frame", 128 + SIGABRT);
    assert_one_whole_report();
    assert_in_order(last.err, "\\x1b:7 [approximate] [tail called] [unplaced]\n", NAMES,
                    "\\x1b:7 [approximate]", "[unplaced]");
    assert_int_equal(count_of(last.err, "\\x1b"), 2 * (SWV_MAX_NAME + SWV_MAX_SOURCE));
    assert_null(strchr(last.err, '\x1b'));
    assert_contains(last.err, " \"a\\x0ab\" of process ");
}

static void outlives_a_fault_of_its_own(void **state)
{
    (void)state;
    run_scene("faulty_vm", 128 + SIGABRT);
    assert_one_whole_report();
    assert_in_order(named_part(), "only native frames", " aborts", " main at ");
}

static void uninstalls(void **state)
{
    (void)state;
    run_scene("uninstalled reraises earlier", 128 + SIGSEGV);
    assert_string_equal(last.out, "host handler\n");
    assert_string_equal(last.err, "");
}

static void leaves_a_reused_descriptor_alone(void **state)
{
    (void)state;
    run_scene("reused_descriptor", 128 + SIGSEGV);
    assert_string_equal(last.out, "");
    assert_contains(last.err, "stackweave: SIGSEGV");
}

static void write_slow_command(const char *path)
{
    const char script[] = "#!/bin/sh\nexec /bin/sleep 600\n";
    write_file(path, script, sizeof script - 1);
    assert_int_equal(chmod(path, 0700), 0);
}

static void gives_up_in_time(void **state)
{
    (void)state;
    write_slow_command("slow");
    victim = "env VICTIM_IMPATIENT=1 VICTIM_COMMAND=slow " EMBEDDED;
    run_scene("segv", 128 + SIGSEGV);
    assert_in_order(last.err, "#0", "#2", "names are missing: the time limit passed");
    run_scene("full_pipe", 128 + SIGSEGV);
    victim = "env VICTIM_COMMAND=/bin/false " EMBEDDED;
    run_scene("segv", 128 + SIGSEGV);
    assert_in_order(last.err, "#0", "names are missing: the stackweave command failed");
    victim = EMBEDDED;
}

static void refuses_bad_options(void **state)
{
    (void)state;
    static const struct {
        swv_crash_options options;
        int error;
    } cases[] = {{{.dump_signal = SIGKILL}, -EINVAL},
                 {{.dump_signal = SIGSEGV}, -EINVAL},
                 {{.dump_signal = 1000}, -EINVAL},
                 {{.flags = 1 << 20}, -EOPNOTSUPP},
                 {{.fd = 1000}, -EBADF},
                 {{.command = "missing"}, -ENOENT},
                 {{.path = "."}, -EISDIR}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        swv_crash_options options = cases[i].options;
        options.size = sizeof options;
        assert_int_equal(swv_crash_install(&options), cases[i].error);
    }
}

static void works_in_a_static_program(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a sanitized program cannot be static");
    victim = "env VICTIM_COMMAND=" STACKWEAVE_COMMAND " " EMBEDDED "_static";
    assert_overflow("overflow", " recurse at ", " more times\n", " main at ");
    run_scene("segv reraises earlier", 128 + SIGSEGV);
    assert_contains(named_part(), " bad_store at ");
    victim = EMBEDDED;
}

static void run_catch(const char *arguments, int status)
{
    const char *usual = victim;
    victim = CATCH;
    run_scene(arguments, status);
    victim = usual;
}

static void shares_one_handler_with_an_embedder(void **state)
{
    (void)state;
    run_catch(EMBEDDED " thread_overflow", 128 + SIGSEGV);
    assert_one_whole_report();
    run_catch(EMBEDDED " segv exits later", 42);
    assert_one_whole_report();
}

static void keeps_its_options_whatever_an_embedder_installs(void **state)
{
    (void)state;
    run_catch("--raw " EMBEDDED " segv", 128 + SIGSEGV);
    assert_contains(last.err, "stackweave: SIGSEGV");
    assert_null(strstr(last.err, NAMES));
    run_catch(EMBEDDED " uninstalled", 128 + SIGSEGV);
    assert_one_whole_report();
    run_catch("-s USR2 " EMBEDDED " other_dump_signal", 0);
    assert_contains(named_part(), " other_dump_signal at ");
}

static void shows_the_lua_line(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a sanitized object cannot be preloaded into a stock program");
    write_script(calls_buggy);
    static const char *const commands[] = {"lua5.4 app.lua poke", "luajit app.lua poke",
                                           "lua5.4 app.lua descend"};
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        run_catch(commands[i], 128 + SIGSEGV);
        assert_one_whole_report();
        assert_in_order(last.err, "buggy.so+0x", "app.lua:3", NAMES, strrchr(commands[i], ' '),
                        "lua_module.c:", "handle at app.lua:3", "pcall", "app.lua:6");
    }
    write_script(faults_in_a_trace);
    run_catch("luajit app.lua", 128 + SIGSEGV);
    assert_one_whole_report();
    assert_in_order(last.err, "app.lua:3", "[jit", NAMES, "app.lua:3", "[jit", "app.lua:4");
}

/* In a copy of the installed files, whose command the program replaces. */
static void gives_up_on_a_slow_command(void **state)
{
    (void)state;
    victim = "sh -ec";
    run_scene("'mkdir -p prefix/bin prefix/" PRIVATE_DIR "; cp " STACKWEAVE_COMMAND " prefix/bin;"
              "cp -R " BUILD_DIR "/" PRIVATE_DIR "/. prefix/" PRIVATE_DIR "'",
              0);
    write_slow_command("replacement");
    victim = "prefix/bin/stackweave catch --timeout 200ms " PLAIN;
    run_scene("full_pipe", 128 + SIGSEGV);
    run_scene("replaced_command", 128 + SIGSEGV);
    assert_in_order(last.err, "#0", "#2", "names are missing: the time limit passed");
}

static void follows_a_cleared_environment(void **state)
{
    (void)state;
    run_catch("-s USR1 env -i ASAN_OPTIONS=handle_segv=0 " PLAIN " segv", 128 + SIGSEGV);
    assert_one_whole_report();
    run_catch("-s USR2 env -i " EMBEDDED " other_dump_signal", 0);
    assert_contains(named_part(), " other_dump_signal at ");
}

static void takes_options(void **state)
{
    (void)state;
    run_catch("--raw " PLAIN " segv", 128 + SIGSEGV);
    assert_contains(last.err, "crash_victim+0x");
    assert_null(strstr(last.err, "names"));
    run_catch("--report-first " PLAIN " segv reraises later 1>&2", 128 + SIGSEGV);
    assert_one_whole_report();
    assert_in_order(last.err, NAMES, "host handler");
    run_catch("--report-first " PLAIN " probe_then_abort jumps later", 128 + SIGABRT);
    assert_in_order(last.err, "stackweave: SIGSEGV", "stackweave: SIGABRT");
    run_catch("-s KILL true", 2);
    assert_contains(last.err, "SIGKILL cannot be used");
    run_catch("-s USR9 true", 2);
    assert_contains(last.err, "'USR9' is no signal");
    run_catch("-o absent/log true", 1);
    assert_contains(last.err, "cannot write to 'absent/log': No such file");
    run_catch("", 2);
    run_catch("no-such-program", 127);
    victim = STACKWEAVE_COMMAND;
    run_scene("catch --add-names", 1);
    assert_contains(last.err, "not a crash report");
}

#define BOTH_FORMS                                                                               \
    cmocka_unit_test(names_signal_address_and_line), cmocka_unit_test(reports_each_signal),      \
        cmocka_unit_test(shows_both_ends_of_an_overflow),                                        \
        cmocka_unit_test(reports_overflow_in_any_thread),                                        \
        cmocka_unit_test(reports_once_when_threads_crash_together),                              \
        cmocka_unit_test(exit_waits_for_a_report), cmocka_unit_test(reports_from_inside_malloc), \
        cmocka_unit_test(reports_in_hard_places),                                                \
        cmocka_unit_test(honours_a_handler_that_gives_up),                                       \
        cmocka_unit_test(says_nothing_of_handled_faults),                                        \
        cmocka_unit_test(dumps_all_threads_and_goes_on),                                         \
        cmocka_unit_test(dumps_threads_that_seem_out_of_reach),                                  \
        cmocka_unit_test(dumps_core_as_it_would_have),                                           \
        cmocka_unit_test(shows_the_line_of_a_loaded_lua), cmocka_unit_test(reports_a_luajit_trace)

int main(int argc, char **argv)
{
    prepare_scenes(argc, argv);
    const struct CMUnitTest embedded[] = {
        BOTH_FORMS,
        cmocka_unit_test(dumps_by_call),
        cmocka_unit_test(shows_the_outer_end_however_deep),
        cmocka_unit_test(reports_jit_code),
        cmocka_unit_test(shows_inlined_helpers_inside_the_script),
        cmocka_unit_test(marks_guessed_frames),
        cmocka_unit_test(keeps_the_marks_of_the_longest_frame),
        cmocka_unit_test(outlives_a_fault_of_its_own),
        cmocka_unit_test(uninstalls),
        cmocka_unit_test(leaves_a_reused_descriptor_alone),
        cmocka_unit_test(gives_up_in_time),
        cmocka_unit_test(refuses_bad_options),
        cmocka_unit_test(works_in_a_static_program),
    };
    const struct CMUnitTest caught[] = {
        BOTH_FORMS,
        cmocka_unit_test(shares_one_handler_with_an_embedder),
        cmocka_unit_test(keeps_its_options_whatever_an_embedder_installs),
        cmocka_unit_test(shows_the_lua_line),
        cmocka_unit_test(follows_a_cleared_environment),
        cmocka_unit_test(takes_options),
        cmocka_unit_test(gives_up_on_a_slow_command),
    };
    return cmocka_run_group_tests(embedded, use_embedded, leave_scratch_folder) +
           cmocka_run_group_tests(caught, use_catch, leave_scratch_folder);
}
