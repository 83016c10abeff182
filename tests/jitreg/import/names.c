/* Names, lines and inlined calls from GDB's list, under `record` and `catch`. */
#include <stdio.h>

#include "tests/jitreg/import/objects.h"
#include "tests/support/profiles.h"

#define HOST TEST_BIN_DIR "/listing_host "
#define LINKED "-nostdlib -static -Wl,-Ttext=0x30000000,-e,other"

/* The stack from main down to the host's function that generated code has called. */
#define THROUGH(name, callee) ";main;.*run_object;" name "_\\[j\\];helper_\\[i\\];" callee
#define SMALL_THROUGH(name, callee) ";main;.*run_object;" name "_\\[j\\];" callee

static void assert_all_are(const char *pattern, const char *callee)
{
    assert_at_least(weight_of(pattern), 10);
    assert_int_equal(weight_of(pattern), weight_of(callee));
}

static void pad(const char *object, int kilobytes)
{
    run_expecting(0, "head -c %dK /dev/zero >padding && objcopy --add-section .pad=padding %s",
                  kilobytes, object);
}

static void assert_reported(const char *command, int status, const char *name)
{
    struct run run = run_command(WATCHDOG_SECONDS, "%s", command);
    assert_int_equal(run.status, status);
    const char *at = strstr(run.err, "with names");
    const char *const parts[] = {" helper ",   "generated.c:3", name,    "generated.c:9",
                                 "run_object", " main ",        "_start"};
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        if (!at || !(at = strstr(at, parts[i])))
            fail_msg("no %s in its place:\n%s", parts[i], run.err);
    run_free(&run);
}

static void crashes_in_each_kind_of_object(void **state)
{
    (void)state;
    static const char *const builds[][2] = {{"gcc", "-c"},
                                            {"gcc", "-c -gdwarf-4 -ffunction-sections"},
                                            {"clang", "-c"},
                                            {"clang", "-c -ffunction-sections"},
                                            {"gcc", LINKED}};
    for (size_t i = 0; i < ARRAY_LENGTH(builds); i++) {
        compile_object(builds[i][0], "compiled", builds[i][1]);
        assert_reported(STACKWEAVE_COMMAND " catch -- " HOST "crash compiled.o", 139, " compiled ");
    }
    pad("compiled.o", 6000);
    assert_reported(STACKWEAVE_COMMAND " catch -- " HOST "crash compiled.o", 139, " compiled ");
}

static void a_dump_has_names_too(void **state)
{
    (void)state;
    compile_object("gcc", "compiled", "-c");
    assert_reported(STACKWEAVE_COMMAND " catch -s USR1 -- " HOST "dump compiled.o", 0,
                    " compiled ");
}

/* The program has gone by the time that the recorder sees most of its samples. */
static void a_short_run_of_a_jit_in_a_plugin(void **state)
{
    (void)state;
    compile_object("gcc", "compiled", "-c");
    run_expecting(0, "JIT_PLUGIN=" TEST_LIB_DIR "/liblisting_plugin.so " RECORD "-- " HOST
                     "30 compiled.o");
    assert_all_are(THROUGH("compiled", "in_first"), "in_first");
}

/* The entry, the image and the code all have the same addresses and sizes each time. */
static void code_that_takes_turns_at_one_address(void **state)
{
    (void)state;
    compile_object("gcc", "alpha", "-c");
    compile_object("gcc", "omega", "-c");
    for (int is_large = 0; is_large < 2; is_large++) {
        if (is_large) {
            pad("alpha.o", 200);
            pad("omega.o", 200);
        }
        run_expecting(0, RECORD "-- " HOST "turns alpha.o omega.o");
        assert_all_are(THROUGH("alpha", "in_first"), "in_first");
        assert_all_are(THROUGH("omega", "in_second"), "in_second");
    }
    run_expecting(0, RECORD "-- " HOST "turns TRACE_1 TRACE_2");
    assert_all_are(SMALL_THROUGH("TRACE_1", "in_first"), "in_first");
    assert_all_are(SMALL_THROUGH("TRACE_2", "in_second"), "in_second");
}

static void a_forked_child_sends_the_image_again(void **state)
{
    (void)state;
    compile_object("gcc", "compiled", "-c");
    run_expecting(0, RECORD "-- " HOST "fork compiled.o");
    assert_all_are(THROUGH("compiled", "in_second"), "in_second");
}

static void an_image_that_is_larger_than_the_ring(void **state)
{
    (void)state;
    compile_object("gcc", "compiled", "-c");
    pad("compiled.o", 10000);
    run_expecting(0, RECORD "-- " HOST "400 compiled.o");
    assert_at_least(weight_of(THROUGH("compiled", "in_first")), 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(crashes_in_each_kind_of_object),
                                       cmocka_unit_test(a_dump_has_names_too),
                                       cmocka_unit_test(a_short_run_of_a_jit_in_a_plugin),
                                       cmocka_unit_test(code_that_takes_turns_at_one_address),
                                       cmocka_unit_test(a_forked_child_sends_the_image_again),
                                       cmocka_unit_test(an_image_that_is_larger_than_the_ring)};
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
