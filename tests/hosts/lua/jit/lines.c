/*
 * The lines of compiled code, at every instruction of a family of programs. With an argument, the
 * test is skipped unless that folder exists; LD_LIBRARY_PATH then leads to it.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/lua.h>

#include "tests/hosts/lua/jit/family.h"
#include "tests/support/step.h"
#include "tests/support/test.h"

#define EXIT_SKIPPED 77
#define PROGRAMS 30
#define FEW_ROUNDS 6
#define MANY_ROUNDS 48
#define ENOUGH_STEPS 1500

#define STACK_LIMIT 5120 /* what swv_capture promises */
#define STACK_PAINTED 8192
#define STACK_SPARED 1024 /* for our own frames */
#define PAINT 0xa5

struct stepped {
    struct program program;
    struct score score;
    size_t deepest; /* bytes of stack */
};

static int plain_programs;

static void run_program(void *user)
{
    family_run(&((struct stepped *)user)->program);
}

static void judge_step(ucontext_t *context, void *user)
{
    struct stepped *stepped = user;
    uint8_t *bottom = (uint8_t *)((uintptr_t)__builtin_frame_address(0) - STACK_PAINTED);
    memset(bottom, PAINT, STACK_PAINTED - STACK_SPARED);
    family_judge(&stepped->program, context, &stepped->score);
    size_t used = STACK_PAINTED;
    while (used > stepped->deepest && bottom[STACK_PAINTED - used] == PAINT)
        used--;
    stepped->deepest = used;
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
    if (!stepped.score.untrue) /* printing one takes more */
        assert_in_range(stepped.deepest, 2 * STACK_SPARED, STACK_LIMIT);
    /* There is no doubt of the function where only one runs. */
    if (!stepped.program.calls_lua)
        assert_int_equal(stepped.score.marked, 0);
    plain_programs += !stepped.program.calls_lua;
    return stepped.score;
}

static void need_stepping(void)
{
    if (SANITIZED)
        skip_because("the sanitizer's own code would be stepped through, and is not reentrant");
}

static void places_every_instruction_of_a_family(void **state)
{
    (void)state;
    need_stepping();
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
    assert_true(total.stamps > 10 * PROGRAMS && total.hot > 1000 * PROGRAMS);
    assert_true(total.hot_alone > total.hot * 2 / 3);
    assert_true(plain_programs >= 3);
}

/* The lines that the innermost Lua frame has while an exit from a trace is handled. */
struct exits {
    lua_State *state;
    long at_line[16], marked;
};

static void call_top(void *user)
{
    lua_State *L = ((struct exits *)user)->state;
    lua_pushvalue(L, -1);
    lua_call(L, 0, 0);
}

static void note_exit(ucontext_t *context, void *user)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    struct exits *exits = user;
    const swv_stack *stack;
    const swv_frame *frame = NULL;
    if (swv_capture(context, NULL, buffer, sizeof buffer, &stack) < 0 ||
        stack->activity != SWV_ACTIVITY_JIT)
        return;
    while ((frame = swv_stack_next(stack, frame)) && !frame->source)
        continue;
    if (frame && frame->kind == SWV_KIND_INTERPRETED) {
        exits->at_line[frame->line]++;
        exits->marked += !!(frame->flags & SWV_FRAME_APPROXIMATE);
    }
}

static void an_exit_has_the_line_that_it_leads_to(void **state)
{
    (void)state;
    need_stepping();
    struct exits exits = {.state = luaL_newstate()};
    luaL_openlibs(exits.state);
    assert_false(luaL_dostring(exits.state, "local rounds = 300\n"
                                            "local function run()\n"
                                            "  local sum = 0\n"
                                            "  for i = 1, rounds do\n"
                                            "    if i < rounds then\n"
                                            "      sum = sum + i\n"
                                            "    else\n"
                                            "      sum = -sum\n"
                                            "    end\n"
                                            "  end\n"
                                            "end\n"
                                            "run() rounds = 5 return run"));
    single_step(call_top, note_exit, &exits);
    lua_close(exits.state);
    assert_true(exits.at_line[8] > 4 * exits.at_line[0]);
    for (int line = 1; line <= 12; line++)
        assert_true(line == 8 || !exits.at_line[line]);
    assert_int_equal(exits.marked, 0);
}

int main(int argc, char **argv)
{
    if (argc > 1 && access(argv[1], F_OK) != 0) {
        printf("skipped: %s is absent; scripts/extras/luajit makes it\n", argv[1]);
        return EXIT_SKIPPED;
    }
    if (swv_lua_attach(NULL) < 1)
        return 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(places_every_instruction_of_a_family),
                                       cmocka_unit_test(an_exit_has_the_line_that_it_leads_to)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
