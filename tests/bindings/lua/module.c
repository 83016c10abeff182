/* Runs module.lua's tests in one Lua: the arguments are its path and its version. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/test.h"

#define SCRIPT SOURCE_DIR "/tests/bindings/lua/module.lua"
#define EXIT_SKIPPED 77

static const char *lua, *version;

static void expect_ok(const char *prefix, const char *folder, const char *test)
{
    struct run run = run_command(120, "LUA_CPATH='%s/%s/?.so' %s %s " SCRIPT " %s", folder, version,
                                 prefix, lua, test);
    if (run.status != 0)
        fail_msg("status %d: %s", run.status, run.err);
    assert_string_equal(run.out, "ok\n");
    run_free(&run);
}

#define SCRIPT_TEST(name)                  \
    static void name##_works(void **state) \
    {                                      \
        (void)state;                       \
        expect_ok("", MODULE_DIR, #name);  \
    }

SCRIPT_TEST(backtrace)
SCRIPT_TEST(definitions)
SCRIPT_TEST(traceback)
SCRIPT_TEST(overflow)
SCRIPT_TEST(profile)
SCRIPT_TEST(misuse)
SCRIPT_TEST(close)

static void works_under_record(void **state)
{
    (void)state;
    expect_ok(STACKWEAVE_COMMAND " record -o r.folded -o r.swv --", MODULE_DIR, "recorded");
    struct run run = run_command(60, "cat r.folded && grep -ac burning r.swv");
    assert_int_equal(run.status, 0);
    assert_contains(run.out, "burn (");
    run_free(&run);
}

/* The weight of the stacks in server.swv that hold the function, among those that are selected. */
static long weight_in(const char *function, const char *selection)
{
    struct run run =
        run_command(60,
                    STACKWEAVE_COMMAND " export server.swv %s -o s.folded && "
                                       "awk '/;%s / { n += $NF } END { print n + 0 }' s.folded",
                    selection, function);
    assert_int_equal(run.status, 0);
    long weight = strtol(run.out, NULL, 10);
    run_free(&run);
    return weight;
}

static void assert_all_is_labelled(const char *function, const char *selection)
{
    long weight = weight_in(function, "");
    assert_int_not_equal(weight, 0);
    assert_int_equal(weight_in(function, selection), weight);
}

static void labels_follow_coroutines(void **state)
{
    (void)state;
    for (int recorded = 0; recorded < 2; recorded++) {
        expect_ok(recorded ? STACKWEAVE_COMMAND " record -o server.swv --" : "", MODULE_DIR,
                  recorded ? "server" : "profiled_server");
        assert_all_is_labelled("heavy_work", "--label route=heavy");
        assert_all_is_labelled("light_work", "--label route=light");
        assert_all_is_labelled("main_work", "--label route=none");
        assert_all_is_labelled("heavy_work", "--label host=web");
    }
}

static void luarocks_builds_it(void **state)
{
    (void)state;
    struct run run = run_command(600,
                                 "mkdir source && tar -C " SOURCE_DIR " --exclude=./build "
                                 "--exclude=./.git -cf - . | tar -C source -xf - && cd source && "
                                 "luarocks --lua-version %s --tree ../tree make",
                                 version);
    if (run.status != 0)
        fail_msg("%s%s", run.out, run.err);
    run_free(&run);
    expect_ok("", "tree/lib/lua", "profile");
}

static void spans_work(void **state)
{
    (void)state;
    if (!strstr(lua, "luajit"))
        skip_because("only LuaJIT's frames have spans");
    expect_ok("", MODULE_DIR, "spans");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backtrace_works),    cmocka_unit_test(definitions_works),
        cmocka_unit_test(spans_work),         cmocka_unit_test(traceback_works),
        cmocka_unit_test(overflow_works),     cmocka_unit_test(profile_works),
        cmocka_unit_test(misuse_works),       cmocka_unit_test(close_works),
        cmocka_unit_test(works_under_record), cmocka_unit_test(labels_follow_coroutines),
    };
    const struct CMUnitTest rock[] = {cmocka_unit_test(luarocks_builds_it)};
    if (argc < 3) {
        fprintf(stderr, "usage: %s LUA VERSION [LUAROCKS]\n", argv[0]);
        return 2;
    }
    lua = argv[1];
    version = argv[2];
    if (SANITIZED) {
        puts("skipped: a stock Lua cannot load a sanitized module");
        return EXIT_SKIPPED;
    }
    for (int i = 1; i < argc; i += 2) {
        if (access(argv[i], X_OK) != 0) {
            printf("skipped: %s is not installed\n", argv[i]);
            return EXIT_SKIPPED;
        }
    }
    if (argc > 3)
        return cmocka_run_group_tests(rock, enter_scratch_folder, leave_scratch_folder);
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
