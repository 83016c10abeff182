/* `stackweave record` on stock interpreters, from end to end. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

static struct run record(const char *lua, const char *script)
{
    if (SANITIZED)
        skip_because("a sanitized agent cannot be preloaded into a stock interpreter");
    struct run run =
        run_command(120, "'%s' record -o out.folded -- %s '%s/tests/hosts/lua/puc/scripts/%s'",
                    STACKWEAVE_COMMAND, lua, SOURCE_DIR, script);
    assert_int_equal(run.status, 0);
    return run;
}

/* The weight of the stacks that hold this text. */
static double weight_of(const char *frames)
{
    char *folded = read_file("out.folded", NULL), *rest = folded;
    double weight = 0;
    for (const char *line; (line = strsep(&rest, "\n")) && *line;)
        if (strstr(line, frames))
            weight += strtod(strrchr(line, ' '), NULL);
    free(folded);
    return weight;
}

/* Lua's frames are named here by their files' last component alone. */
static void drop_folders(void)
{
    struct run run = run_command(60, "sed -i -E 's|\\([^;(]*/|(|g' out.folded");
    assert_int_equal(run.status, 0);
    run_free(&run);
}

static void frames_stand_in_their_true_order(void **lua)
{
    struct run run = record(*lua, "woven.lua");
    drop_folders();
    double exact = weight_of("main chunk (woven.lua:0);pcall;guarded (woven.lua:13);"
                             "coroutine.resume;body (woven.lua:10);table.sort;"
                             "compare (woven.lua:6);string.gsub;callback (woven.lua:2)");
    assert_true(exact == weight_of("callback (woven.lua:2)"));
    assert_true(exact > 0.9 * weight_of(""));
    run_free(&run);
}

static void shares_match_the_programs_own_timing(void **lua)
{
    static const char *const phases[] = {"interpreted", "in_c", "in_coroutine"};
    struct run run = record(*lua, "phases.lua");
    double weights[ARRAY_LENGTH(phases)], total = 0;
    char text[32];
    for (size_t i = 0; i < ARRAY_LENGTH(phases); i++) {
        snprintf(text, sizeof text, ";%s (", phases[i]);
        total += weights[i] = weight_of(text);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(phases); i++) {
        snprintf(text, sizeof text, "%s\t", phases[i]);
        assert_contains(run.out, text);
        double own = strtod(strstr(run.out, text) + strlen(text), NULL);
        double ours = 100 * weights[i] / total;
        if (!(fabs(own - ours) <= 3))
            fail_msg("%s took %.1f%%, but has %.1f%% of the samples", phases[i], own, ours);
    }
    run_free(&run);
}

#define TEST(test, lua)                                 \
    {                                                   \
        lua ": " #test, test, NULL, NULL, (void *)(lua) \
    }
#define TESTS(lua) \
    TEST(frames_stand_in_their_true_order, lua), TEST(shares_match_the_programs_own_timing, lua)

int main(void)
{
    const struct CMUnitTest tests[] = {TESTS("lua5.1"), TESTS("lua5.2"), TESTS("lua5.3"),
                                       TESTS("lua5.4")};
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
