/* Stock programs under `stackweave record`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/hosts/lua/jit/shares.h"

static const char *luajit;

static void shares_match_the_programs_own_clock(void **state)
{
    static const char *const phases[] = {"interpreted_phase (", "compiled_phase (", "c_phase (",
                                         "coroutine_phase ("};
    (void)state;
    if (access(luajit, X_OK) != 0)
        skip_because("this LuaJIT is not installed");
    char command[1024];
    /* An emulator takes a tenth of a second to start the program, and that is in no phase. */
    snprintf(command, sizeof command, "%s " HERE "phases.lua %d", luajit, EMULATED ? 6 : 1);
    struct run run = record(command);
    char *folded = read_file("out.folded", NULL), *printed = run.out;

    double seconds[ARRAY_LENGTH(phases)], total = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(phases); i++)
        total += seconds[i] = strtod(printed, &printed);
    for (size_t i = 0; i < ARRAY_LENGTH(phases); i++) {
        double ours = share(folded, phases[i], ""), own = 100 * seconds[i] / total;
        print_message("%s...): %.1f%%, by its own clock %.1f%%\n", phases[i], ours, own);
        assert_true(ours > own - 3 && ours < own + 3);
    }
    assert_true(share(folded, "[truncated", "") < 1);
    assert_true(share(folded, phases[0], "_[j]") == 0);
    assert_true(share(folded, phases[1], "_[j]") > 0.9 * share(folded, phases[1], ""));
    assert_true(share(folded, phases[2], "string.find") > 0.9 * share(folded, phases[2], ""));
    assert_true(share(folded, phases[3], "phases.lua:24)") > 0.9 * share(folded, phases[3], ""));
    free(folded);
    run_free(&run);
}

static void sysbench_shows_the_script_above_its_c(void **state)
{
    (void)state;
    if (access("/usr/bin/sysbench", X_OK) != 0)
        skip_because("sysbench is not installed");
    struct run run = record("sysbench " HERE "events.lua --threads=2 --events=4000 --time=0 run");
    char *folded = read_file("out.folded", NULL);
    assert_true(share(folded, "[truncated", "") < 1);
    assert_true(share(folded, "event (", "draw (") > 90);
    assert_true(share(folded, "draw (", "sb_rand_gaussian") > 50);
    /* Nothing else calls it. */
    assert_true(share(folded, "draw (", "sb_rand_gaussian") ==
                share(folded, "sb_rand_gaussian", ""));
    free(folded);
    run_free(&run);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(shares_match_the_programs_own_clock)};
    const struct CMUnitTest sysbench[] = {cmocka_unit_test(sysbench_shows_the_script_above_its_c)};
    if (argc != 2) {
        fprintf(stderr, "usage: %s LUAJIT | sysbench\n", argv[0]);
        return 2;
    }
    luajit = argv[1];
    if (strcmp(argv[1], "sysbench") == 0)
        return cmocka_run_group_tests(sysbench, enter_scratch_folder, leave_scratch_folder);
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
