/* Runs the scripts in stock interpreters: Debian's, or with -DEXTRAS those of scripts/extras/lua.
 */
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

#define TEST(test, name, path)                            \
    {                                                     \
        name ": " #test, test, NULL, NULL, (void *)(path) \
    }
#define TESTS(name, path)                                                              \
    TEST(constructed_stacks, name, path), TEST(nests_match_the_traceback, name, path), \
        TEST(every_instruction, name, path), TEST(samples_under_load, name, path),     \
        TEST(live_lines_and_activities, name, path), TEST(marks_are_true, name, path)
#define DEBIAN(version) TESTS(version, "/usr/bin/lua" version)
#define EXTRA(version) TESTS(version, SOURCE_DIR "/build/extras/lua-" version "/bin/lua")

int main(void)
{
    const struct CMUnitTest tests[] = {
#ifdef EXTRAS
        EXTRA("5.4.8"),
        EXTRA("5.5.0"),
#else
        DEBIAN("5.1"),
        DEBIAN("5.3"),
        DEBIAN("5.4"),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
