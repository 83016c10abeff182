/* What a report shows a person: the registers, a VM's frames without its plumbing, and one stack.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/runtime/crash/scenes.h"

#define FOLDED "the missing numbers are the VM's own calls"

static void run(const char *command, int status)
{
    victim = "";
    run_scene(command, status);
}

/* What the terminal showed is in last.out. */
static void run_on_terminal(const char *command, int status)
{
    char *line;
    assert_true(asprintf(&line, "script -qec 'exec %s' /dev/null </dev/null", command) > 0);
    run(line, status);
    free(line);
}

static unsigned long value_after(const char *label)
{
    assert_contains(last.err, label);
    return strtoul(strstr(last.err, label) + strlen(label), NULL, 16);
}

static void gives_the_registers(void **state)
{
    (void)state;
#ifdef __x86_64__
    static const char *const names[] = {" rax ", " rbx ", " rcx ", " rdx ", " rsi ",
                                        " rdi ", " r8 ",  " r9 ",  " r10 ", " r11 ",
                                        " r12 ", " r13 ", " r14 ", " r15 "};
    const char *pc = " rip ";
#else
    static const char *const names[] = {" x0 ", " x1 ", " x9 ", " x15 ", " x19 ", " x28 "};
    const char *pc = " pc ";
#endif
    run(EMBEDDED " numbered_registers", 128 + SIGILL);
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        assert_int_equal(value_after(names[i]), 0x101 + i);
    assert_int_equal(value_after(pc), value_after("  #0 "));
    assert_int_equal(count_of(last.err, pc), 1);
}

static void write_script(void)
{
    static const char script[] = "local function handle() require('buggy').poke() end\n"
                                 "assert(pcall(handle))\n";
    if (SANITIZED)
        skip_because("a sanitized object cannot be preloaded into a stock program");
    write_file("app.lua", script, strlen(script));
    setenv("LUA_CPATH", TEST_LIB_DIR "/?.so", 1);
}

/* The lines from the faulting function to the script's main chunk. */
static int count_inner_lines(void)
{
    const char *named = named_part();
    assert_in_order(named, " poke ", "handle at app.lua:1", "pcall", "main chunk at app.lua:2");
    return count_of(strstr(named, " poke "), "\n") - count_of(strstr(named, "app.lua:2"), "\n") + 1;
}

static void folds_the_vms_own_calls(void **state)
{
    (void)state;
    write_script();
    run(CATCH "lua5.4 app.lua", 128 + SIGSEGV);
    assert_int_equal(count_inner_lines(), 4);
    assert_int_equal(count_of(last.err, FOLDED), 1);
    int raw_frames = count_of(last.err, "  #") - count_of(named_part(), "  #");

    run(CATCH "--vm-internals lua5.4 app.lua", 128 + SIGSEGV);
    assert_true(count_inner_lines() > 8);
    assert_int_equal(count_of(named_part(), "  #"), raw_frames);
    assert_null(strstr(last.err, FOLDED));
}

/* CPython's own functions are all plumbing once they call out, but here one of them has the bug. */
static void keeps_the_frames_inside_the_innermost_script(void **state)
{
    (void)state;
    static const char script[] =
        "import ctypes\n"
        "sorted([16], key=lambda at: ctypes.pythonapi.PyBytes_FromString(ctypes.c_void_p(at)))\n";
    if (SANITIZED)
        skip_because("a sanitized object cannot be preloaded into a stock program");
    write_file("app.py", script, strlen(script));
    run(CATCH "/usr/bin/python3 app.py", 128 + SIGSEGV);
    assert_in_order(named_part(), "#0 ", "#1 ", "PyBytes_FromString", "<lambda> at ", FOLDED);
}

static void a_terminal_gets_one_stack(void **state)
{
    (void)state;
    run_on_terminal(EMBEDDED " segv", 128 + SIGSEGV);
    assert_in_order(last.out, "stackweave: SIGSEGV", "#0", " bad_store at ", " main at ");
    assert_int_equal(count_of(last.out, "  #0 "), 1);
    assert_null(strstr(last.out, "with names"));

    run_on_terminal(EMBEDDED " dump", 0);
    assert_int_equal(count_of(last.out, "\"locker\":"), 1);
    assert_contains(last.out, " stuck_on_lock at ");
}

static void a_terminal_gets_one_stack_of_a_late_vm(void **state)
{
    (void)state;
    write_script();
    run_on_terminal(CATCH PLAIN " late_lua", 128 + SIGSEGV);
    assert_int_equal(count_of(last.out, "  #0 "), 1);
    assert_contains(last.out, "handle at app.lua:1");
}

static void assert_raw_stack(const char *command, int status, const char *ending)
{
    run_on_terminal(command, status);
    assert_in_order(last.out, "#0", "crash_victim", "+0x", "#1", "#2", "libc.so.6+0x", ending);
}

static void write_command(const char *script)
{
    write_file("command", script, strlen(script));
    assert_int_equal(chmod("command", 0700), 0);
}

static void a_terminal_gets_the_raw_stack_if_naming_fails(void **state)
{
    (void)state;
    const char *command = "env VICTIM_COMMAND=command " EMBEDDED " segv";
    write_command("#!/bin/sh\nprintf '" NAMES "  #0 half\\n'; exit 1\n");
    assert_raw_stack(command, 128 + SIGSEGV, "names are missing: the stackweave command failed");
    write_command("#!/bin/sh\n");
    assert_raw_stack(command, 128 + SIGSEGV, "\n");
    write_command("#!/bin/sh\nexec /bin/sleep 600\n");
    assert_raw_stack("env VICTIM_IMPATIENT=1 VICTIM_COMMAND=command " EMBEDDED " segv",
                     128 + SIGSEGV, "the time limit passed");
    assert_raw_stack(CATCH "--raw " PLAIN " segv", 128 + SIGSEGV, "\n");
    assert_raw_stack("env VICTIM_STEPS=forbid_clone " EMBEDDED " steps", 128 + SIGSYS, "\n");
}

/* The command kills its grandparent. The terminal stays open until the supervisor has ended. */
static void a_terminal_gets_the_raw_stack_if_the_host_is_killed_meanwhile(void **state)
{
    (void)state;
    static const char session[] =
        "VICTIM_COMMAND=command " EMBEDDED " segv\n"
        "while [ -e /proc/$(cat supervisor)/exe ]; do sleep 0.05; done; echo over\n";
    write_file("session", session, strlen(session));
    write_command("#!/bin/sh\necho $PPID >supervisor\nread _ _ _ host _ </proc/$PPID/stat\n"
                  "kill -KILL $host\nwhile [ -e /proc/$host ]; do /bin/sleep 0.05; done\n");
    assert_raw_stack("sh session", 0, "over");
    assert_int_equal(count_of(last.out, "  #0 "), 1);
}

int main(int argc, char **argv)
{
    prepare_scenes(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_the_registers),
        cmocka_unit_test(folds_the_vms_own_calls),
        cmocka_unit_test(keeps_the_frames_inside_the_innermost_script),
        cmocka_unit_test(a_terminal_gets_one_stack),
        cmocka_unit_test(a_terminal_gets_one_stack_of_a_late_vm),
        cmocka_unit_test(a_terminal_gets_the_raw_stack_if_naming_fails),
        cmocka_unit_test(a_terminal_gets_the_raw_stack_if_the_host_is_killed_meanwhile),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
