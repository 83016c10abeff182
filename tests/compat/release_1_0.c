/* A program that is linked statically with the core of release 1.0, under today's command. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/runtime/crash/scenes.h"
#include "tests/support/profiles.h"

#define FOLDER BUILD_DIR "/tests/compat/release-1.0"
#define PROGRAM FOLDER "/program"
#define NO_HISTORY 77

static bool has_history;

static int build_program(void **state)
{
    struct run run = run_command(280, SOURCE_DIR "/tests/compat/build-program " FOLDER);
    int status = run.status;
    has_history = status != NO_HISTORY;
    if (status && has_history)
        print_error("cannot build release 1.0:\n%s%s", run.out, run.err);
    run_free(&run);
    return status && has_history ? -1 : enter_scratch_folder(state);
}

static void run_program(const char *under, const char *scene, int status)
{
    if (!has_history)
        skip_because("release 1.0 is built from the git history, and this checkout lacks it");
    victim = under;
    run_scene(scene, status);
}

/* Two copies both attach Lua, and only one of them may report its frames. */
static void assert_woven_once(const char *stack)
{
    assert_in_order(stack, "toy_trace [jit]", "toy_function at a.toy:8", "enter_toy",
                    "handle at script:2", " at script:4");
    assert_int_equal(count_of(stack, "toy_function"), 1);
    assert_int_equal(count_of(stack, " at script:"), 2);
    assert_null(strstr(stack, "[truncated"));
}

static void is_recorded(void **state)
{
    (void)state;
    run_program(RECORD PROGRAM, "work", 0);
    assert_woven_once(last.out);
    long burning = weight_of(";burn(;|$)");
    assert_at_least(burning, 1);
    assert_int_equal(weight_of(";main;(.*;)?main chunk \\(script[^;]*;handle \\(script:1\\);"
                               "(.*;)?enter_toy[^;]*;interpret;toy_function \\(a.toy:7\\);"
                               "toy_trace_\\[j\\];work;burn(;|$)"),
                     burning);
    assert_int_equal(weight_of("handle \\(script.*handle \\(script"), 0);
    assert_int_equal(weight_of("main chunk \\(script.*main chunk \\(script"), 0);
    assert_true(report_holds("--label route=/login", "burn"));
}

static void assert_named_report(void)
{
    assert_one_whole_report();
    assert_in_order(last.err, "SIGSEGV at address 0x10 ", NAMES, "#0", " crash at ",
                    "program.c:", "toy_trace", " interpret at ", " main at ");
    assert_woven_once(named_part());
}

static void gets_names_for_its_own_crash_report(void **state)
{
    (void)state;
    run_program("env COMMAND=" STACKWEAVE_COMMAND " " PROGRAM, "crash", 128 + SIGSEGV);
    assert_named_report();
}

static void shares_one_crash_report_with_catch(void **state)
{
    (void)state;
    run_program(CATCH PROGRAM, "crash", 128 + SIGSEGV);
    assert_named_report();
}

static void samples_itself_under_catch(void **state)
{
    (void)state;
    run_program(CATCH PROGRAM, "sample", 0);
    assert_in_order(last.out, "toy_trace [jit]", "toy_function at a.toy:8", "handle at script:2");
    assert_int_equal(count_of(last.out, "handle at script:2"), count_of(last.out, "toy_function"));
}

/* The library's constructor runs before the agent's. Its copy would make the call that kills. */
static void leaves_the_reads_to_the_agent(void **state)
{
    (void)state;
    run_program(RECORD "sh -c 'LD_PRELOAD=\"$LD_PRELOAD " FOLDER "/library.so\" " TEST_BIN_DIR
                       "/faulting_host own-handler record'",
                "", 0);
}

/* There the old copy claims the sampler and crash reports before the agent can. */
static void comes_to_no_harm_in_a_library(void **state)
{
    (void)state;
    run_program(RECORD PROGRAM "-in-library", "work", 0);
    assert_woven_once(last.out);
    assert_at_least(weight_of("toy_trace_\\[j\\];work;burn"), 100);
    assert_contains(last.err, "Labels that are set through it are missing");
    run_program(RECORD PROGRAM "-in-library", "sample", 0);
    assert_contains(last.out, "toy_function at a.toy:8");
    run_program(CATCH PROGRAM "-in-library", "sample", 0);
    assert_contains(last.out, "toy_function at a.toy:8");
    run_program("env COMMAND=" STACKWEAVE_COMMAND " " CATCH PROGRAM "-in-library", "crash",
                128 + SIGSEGV);
    assert_named_report();
}

static void takes_turns_with_todays_sampler(void **state)
{
    (void)state;
    run_program(TEST_BIN_DIR "/two_samplers", FOLDER "/libprogram.so", 0);
    assert_contains(last.out, "toy_function at a.toy:8");
    run_program("env LD_PRELOAD=" FOLDER "/libprogram.so " TEST_BIN_DIR "/two_samplers",
                FOLDER "/libprogram.so", 0);
    assert_contains(last.out, "toy_function at a.toy:8");
}

static void weaves_for_todays_hosts_and_readers(void **state)
{
    (void)state;
    run_program("env LD_PRELOAD=" FOLDER "/library.so " TEST_BIN_DIR "/new_host", "", 0);
    assert_in_order(last.out, "inner at script:2", " at script:4", "definitions: 0");
    assert_null(strstr(last.out, "[truncated"));
    run_program(TEST_BIN_DIR "/new_host", "", 0);
    assert_in_order(last.out, "inner at script:2", " at script:4", "definitions: 2");
}

int main(int argc, char **argv)
{
    prepare_scenes(argc, argv);
    const struct CMUnitTest tests[] = {cmocka_unit_test(is_recorded),
                                       cmocka_unit_test(gets_names_for_its_own_crash_report),
                                       cmocka_unit_test(shares_one_crash_report_with_catch),
                                       cmocka_unit_test(samples_itself_under_catch),
                                       cmocka_unit_test(comes_to_no_harm_in_a_library),
                                       cmocka_unit_test(takes_turns_with_todays_sampler),
                                       cmocka_unit_test(weaves_for_todays_hosts_and_readers),
                                       cmocka_unit_test(leaves_the_reads_to_the_agent)};
    return cmocka_run_group_tests(tests, build_program, leave_scratch_folder);
}
