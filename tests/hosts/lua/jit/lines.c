/*
 * The lines of compiled code, at every instruction of a family of programs. With an argument, the
 * test is skipped unless that folder exists; LD_LIBRARY_PATH then leads to it.
 */
#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <stackweave/lua.h>

#include "tests/hosts/lua/jit/family.h"
#include "tests/support/step.h"
#include "tests/support/test.h"

#define EXIT_SKIPPED 77
#define PROGRAMS 40
#define FEW_ROUNDS 6
#define MANY_ROUNDS 48
#define ENOUGH_STEPS 1500

struct stepped {
    struct program program;
    struct score score;
};

static int plain_programs;

static void run_program(void *user)
{
    family_run(&((struct stepped *)user)->program);
}

static void judge_step(ucontext_t *context, void *user)
{
    struct stepped *stepped = user;
    family_judge(&stepped->program, context, &stepped->score);
}

static struct score step_through(int seed, int rounds)
{
    struct stepped stepped = {0};
    family_open(&stepped.program, seed, rounds, true);
    /* The collector then takes a short step at the first allocation. */
    lua_gc(stepped.program.state, LUA_GCCOLLECT, 0);
    lua_gc(stepped.program.state, LUA_GCSETSTEPMUL, 1);
    lua_gc(stepped.program.state, LUA_GCRESTART, 0);
    single_step(run_program, judge_step, &stepped);
    lua_close(stepped.program.state);
    /* There is no doubt of the function where only one runs. */
    if (!stepped.program.calls_lua)
        assert_int_equal(stepped.score.marked, 0);
    plain_programs += !stepped.program.calls_lua;
    return stepped.score;
}

static void places_every_instruction_of_a_family(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer's own code would be stepped through, and is not reentrant");
    struct score total = {0};
    for (int seed = 1; seed <= PROGRAMS; seed++) {
        struct score score = step_through(seed, FEW_ROUNDS);
        if (score.samples < ENOUGH_STEPS) /* entering and leaving a cheap loop would outweigh it */
            score = step_through(seed, MANY_ROUNDS);
        if (score.hot_within * 10 < score.hot * 9)
            fail_msg("seed %d: %ld of %ld hot steps are in the loop", seed, score.hot_within,
                     score.hot);
        family_add(&total, &score);
    }
    print_message(
        "%ld steps: %ld marked, %ld at stamps; of %ld hot ones, %ld have that line alone\n",
        total.samples, total.marked, total.stamps, total.hot, total.hot_alone);
    assert_int_equal(total.untrue, 0);
    assert_true(total.stamps > 10 * PROGRAMS && total.hot > total.samples / 2);
    assert_true(total.hot_alone > total.hot * 2 / 3);
    assert_true(plain_programs >= 3);
}

int main(int argc, char **argv)
{
    if (argc > 1 && access(argv[1], F_OK) != 0) {
        printf("skipped: %s is absent; scripts/extras/luajit makes it\n", argv[1]);
        return EXIT_SKIPPED;
    }
    if (swv_lua_attach(NULL) < 1)
        return 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(places_every_instruction_of_a_family)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
