/* Runs the scripts in the stock interpreter whose path is the argument. */
#include <stdio.h>
#include <unistd.h>

#include "tests/support/test.h"

static void run_script(const char *lua, const char *script)
{
    if (SANITIZED)
        skip_because("a stock interpreter cannot load a sanitized module; see test_lua_embedded");
    if (access(lua, X_OK) != 0)
        skip_because("this interpreter is not installed");
    struct run run = run_command(280,
                                 "cd '%s/tests/hosts/lua/puc/scripts' && LUA_PATH='./?.lua' "
                                 "LUA_CPATH='%s/lua/?.so' '%s' %s",
                                 SOURCE_DIR, TEST_LIB_DIR, lua, script);
    assert_string_equal(run.err, "");
    assert_string_equal(run.out, "ok\n");
    run_free(&run);
}

static void constructed_stacks(void **state)
{
    run_script(*state, "constructed.lua");
}

static void nests_match_the_traceback(void **state)
{
    run_script(*state, "nests.lua 1 200");
}

static void every_instruction(void **state)
{
    run_script(*state, "races.lua step");
}

static void marks_are_true(void **state)
{
    run_script(*state, "marks.lua");
}

static void samples_under_load(void **state)
{
    run_script(*state, "races.lua 1000");
}

static void live_lines_and_activities(void **state)
{
    run_script(*state, "live.lua");
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(constructed_stacks, argv[1]),
        cmocka_unit_test_prestate(nests_match_the_traceback, argv[1]),
        cmocka_unit_test_prestate(every_instruction, argv[1]),
        cmocka_unit_test_prestate(samples_under_load, argv[1]),
        cmocka_unit_test_prestate(live_lines_and_activities, argv[1]),
        cmocka_unit_test_prestate(marks_are_true, argv[1]),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
