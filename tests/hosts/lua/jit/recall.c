/*
 * What is remembered of functions and traces changes no answer, and is checked without system
 * calls. With an argument, the test is skipped unless that folder exists; LD_LIBRARY_PATH then
 * leads to it.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/faults.h>
#include <stackweave/lua.h>

#include "tests/hosts/lua/jit/family.h"
#include "tests/hosts/lua/jit/loads.h"
#include "tests/support/step.h"
#include "tests/support/test.h"

/* clang-format off */
#include ARCH_HEADER(weave, context.h)
/* clang-format on */

#define EXIT_SKIPPED 77
#define PROGRAMS 10
#define SUCCESSORS 48

static struct counts {
    long captures, compiled, different;
    long dear[2]; /* warm captures with more than one system call; [1] in the interpreter */
} counts;

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_frame(const swv_frame *a, const swv_frame *b)
{
    const size_t numbers = offsetof(swv_frame, line);
    return memcmp(a, b, offsetof(swv_frame, module)) == 0 && same_text(a->name, b->name) &&
           same_text(a->source, b->source) &&
           memcmp((const char *)a + numbers, (const char *)b + numbers, sizeof *a - numbers) == 0;
}

static void compare(const swv_stack *fresh, const swv_stack *recalled)
{
    const swv_frame *a = NULL, *b = NULL;
    bool same = fresh->frame_count == recalled->frame_count && fresh->flags == recalled->flags &&
                fresh->end == recalled->end && fresh->activity == recalled->activity;
    while (same && (a = swv_stack_next(fresh, a)))
        same = same_frame(a, b = swv_stack_next(recalled, b));
    if (!same && counts.different++ == 0) {
        swv_stack_print(fresh, STDERR_FILENO);
        swv_stack_print(recalled, STDERR_FILENO);
    }
}

static swv_counters counters_now(void)
{
    swv_counters counters = {.size = sizeof counters};
    swv_counters_get(&counters);
    return counters;
}

static void count_dear(const swv_stack *stack, const void *context)
{
    const swv_frame *top = swv_stack_next(stack, NULL);
    while (!(top->flags & SWV_FRAME_PHYSICAL))
        top = swv_stack_next(stack, top);
#ifdef __aarch64__
    /* A PLT entry has no unwind data, and a context that looks suspended costs a second walk. */
    if ((top->module && !top->function_start) || !swvi_context_is_of_signal(context))
        return;
#endif
    (void)context;
    counts.dear[!!(top->flags & SWV_FRAME_VM_INTERNAL)]++;
}

/* The first cached capture meets whatever was remembered before, and the second is warm. */
static const swv_stack *capture_thrice(const void *context)
{
    static char buffers[2][SWV_CAPTURE_BYTES(256)];
    static const swv_capture_options uncached = {.size = sizeof uncached,
                                                 .flags = SWV_CAPTURE_UNCACHED};
    const swv_stack *fresh, *recalled;
    swv_capture(context, &uncached, buffers[0], sizeof buffers[0], &fresh);
    swv_capture(context, NULL, buffers[1], sizeof buffers[1], &recalled);
    compare(fresh, recalled);
    /* Ten times a second, a capture asks again who handles faults. */
    uint64_t calls = UINT64_MAX;
    for (int tries = 0; calls > 1 && tries < 3; tries++) {
        uint64_t before = counters_now().system_calls;
        swv_capture(context, NULL, buffers[1], sizeof buffers[1], &recalled);
        calls = counters_now().system_calls - before;
        compare(fresh, recalled);
    }
    if (calls > 1)
        count_dear(fresh, context);
    counts.captures++;
    counts.compiled += fresh->activity == SWV_ACTIVITY_JIT;
    return recalled;
}

static void at_step(ucontext_t *context, void *user)
{
    (void)user;
    capture_thrice(context);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (!swv_fault_recover(number, info, context))
        signal(number, SIG_DFL);
}

/* Each test calls this, since cmocka sets its own handlers just before. */
static void begin(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    assert_int_equal(swv_fault_recovery_declare(), 0);
    counts = (struct counts){0};
}

static void begin_stepping(void)
{
    if (SANITIZED)
        skip_because("the sanitizer's own code would be stepped through, and is not reentrant");
    begin();
}

static void check_counts(long least_compiled)
{
    print_message("%ld captures, %ld in compiled code, %ld dear\n", counts.captures,
                  counts.compiled, counts.dear[0] + counts.dear[1]);
    assert_int_equal(counts.different, 0);
    assert_true(counts.compiled >= least_compiled);
    assert_int_equal(counts.dear[0], 0);
    /* A new C frame holds garbage for a few instructions, and that makes a capture ask in full. */
    assert_in_range(counts.dear[1], 0, counts.captures / 50);
}

struct load {
    const char *name;
    int warm_runs, rounds;
    lua_State *state;
};

static void run_load(void *user)
{
    const struct load *load = user;
    loads_run(load->state, load->name, load->rounds);
}

static void every_instruction_of_the_loads_reads_the_same(void **unused)
{
    (void)unused;
    begin_stepping();
    struct load loads[] = {{"traces", 40, 2, NULL},
                           {"interpreted", 1, 1, NULL},
                           {"coroutines", 1, 4, NULL},
                           {"exits", 40, 9, NULL}};
    for (struct load *load = loads; load < loads + ARRAY_LENGTH(loads); load++) {
        load->state = loads_open(1);
        for (int i = 0; i < load->warm_runs; i++)
            run_load(load);
        single_step(run_load, at_step, load);
        lua_close(load->state);
    }
    check_counts(1000);
}

static void run_program(void *user)
{
    family_run(user);
}

static void every_instruction_of_a_family_reads_the_same(void **unused)
{
    (void)unused;
    begin_stepping();
    for (int seed = 1; seed <= PROGRAMS; seed++) {
        struct program program;
        family_open(&program, seed, 3, true);
        single_step(run_program, at_step, &program);
        lua_close(program.state);
    }
    check_counts(1000);
}

static void call_top(void *user)
{
    lua_pushvalue(user, -1);
    lua_call(user, 0, 0);
}

/* The compiler patches the loop, and the flush patches it back, while the function is running. */
static void patched_bytecode_reads_the_same(void **unused)
{
    (void)unused;
    begin_stepping();
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    assert_int_equal(luaL_dostring(L, "jit.opt.start('hotloop=1', 0)\n"
                                      "local flush = jit.flush\n"
                                      "return function()\n"
                                      "  local i = 0\n"
                                      "  while i < 20 do i = i + 1 end\n"
                                      "  flush()\n"
                                      "end"),
                     0);
    single_step(call_top, at_step, L);
    lua_close(L);
    check_counts(50);
}

/*
 * Each function is collected, and its trace flushed, before the next is made. They have the same
 * sizes, and differ from the last in one thing: a field's name, the line of a call, or a constant.
 */
static const char successors[] =
    "local address, variant, file = ...\n"
    "local probe = require 'ffi'.cast('void (*)(int)', address)\n"
    "local text = [[local probe, M = ..., {}\n"
    "  M['step_N'] = function(i)\n"
    "    A probe(i + #'C') B\n"
    "  end\n"
    "  return function() for i = 1, 200 do M.step_N(i) end end]]\n"
    "text = text:gsub('[NABC]', {N = variant % 2, C = math.floor(variant / 4),\n"
    "                            A = variant % 4 < 2 and '' or '\\n',\n"
    "                            B = variant % 4 < 2 and '\\n' or ''})\n"
    "return assert(loadstring(text, file and '@step.lua' or '=step'))(probe)";

static struct sighting {
    char name[16];
    swv_frame frame;
} sightings[2]; /* interpreted, and compiled */

static void note_sighting(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    const swv_stack *stack = capture_thrice(context);
    const swv_frame *frame = NULL;
    while ((frame = swv_stack_next(stack, frame)) && !frame->source)
        continue;
    if (!frame)
        return;
    struct sighting *sighting = &sightings[frame->kind == SWV_KIND_JIT];
    sighting->frame = *frame;
    snprintf(sighting->name, sizeof sighting->name, "%s", frame->name ? frame->name : "");
}

static void probe(int round)
{
    if (round == 2 || round == 200)
        raise(SIGUSR1);
}

static void run_successor(lua_State *L, int variant, bool in_file)
{
    memset(sightings, 0, sizeof sightings);
    lua_getglobal(L, "jit");
    lua_getfield(L, -1, "flush");
    lua_call(L, 0, 0);
    lua_settop(L, 1);
    lua_gc(L, LUA_GCCOLLECT, 0);
    lua_pushvalue(L, 1);
    lua_pushnumber(L, (double)(uintptr_t)probe);
    lua_pushinteger(L, variant);
    lua_pushboolean(L, in_file);
    lua_call(L, 3, 1);
    lua_call(L, 0, 0);
}

static void successors_are_not_taken_for_each_other(void **unused)
{
    (void)unused;
    begin();
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = note_sighting, .sa_flags = SA_SIGINFO},
              NULL);
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    assert_int_equal(luaL_loadstring(L, successors), 0);
    swv_frame seen[SUCCESSORS];
    int variants[SUCCESSORS], reused = 0;
    for (int i = 0; i < SUCCESSORS; i++) {
        int variant = variants[i] = i % 8 ^ i % 8 >> 1; /* one bit changes at a time */
        run_successor(L, variant, i >= SUCCESSORS / 2);
        for (int compiled = 0; compiled < 2; compiled++) {
            const struct sighting *sighting = &sightings[compiled];
            assert_string_equal(sighting->name, variant % 2 ? "step_1" : "step_0");
            assert_int_equal(sighting->frame.line, variant % 4 < 2 ? 3 : 4);
            assert_int_equal(sighting->frame.definition, sightings[0].frame.definition);
        }
        seen[i] = sightings[1].frame;
        assert_true(seen[i].flags & SWV_FRAME_INLINED);
        bool is_reused = false;
        for (int j = i < SUCCESSORS / 2 ? 0 : SUCCESSORS / 2; j < i; j++) {
            /* The field's name is no part of the function that it holds. */
            bool is_twin = variants[j] / 2 == variant / 2;
            assert_int_equal(seen[j].definition == seen[i].definition, is_twin);
            is_reused |= !is_twin && seen[j].instance == seen[i].instance;
        }
        reused += is_reused;
    }
    lua_close(L);
    print_message("%d functions had the address of a different one\n", reused);
    assert_true(reused > SUCCESSORS / 4);
    check_counts(0);
}

static void probe_warm(int round)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    const swv_stack *stack;
    if (round == 200 && swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0)
        for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
            counts.compiled += !!(frame->flags & SWV_FRAME_INLINED);
}

/* The collector changes marks and links in each object, and exits are counted in their snapshots.
 */
static void nothing_is_worked_out_again_after_a_collection(void **unused)
{
    (void)unused;
    begin();
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    assert_int_equal(luaL_loadstring(L, successors), 0);
    lua_pushnumber(L, (double)(uintptr_t)probe_warm);
    lua_pushinteger(L, 0);
    lua_call(L, 2, 1);
    uint64_t remembered = 0;
    for (int run = 0; run < 8; run++) {
        /* By now the trace is made, and its place has been met twice. */
        if (run == 4)
            remembered = counters_now().frames_remembered;
        call_top(L);
        lua_gc(L, LUA_GCCOLLECT, 0);
    }
    lua_close(L);
    assert_int_equal(counts.compiled, 8);
    assert_int_equal(counters_now().frames_remembered, remembered);
}

int main(int argc, char **argv)
{
    if (argc > 1 && access(argv[1], F_OK) != 0) {
        printf("skipped: %s is absent; scripts/extras/luajit makes it\n", argv[1]);
        return EXIT_SKIPPED;
    }
    loads_prepare();
    swv_thread_attach();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_of_the_loads_reads_the_same),
        cmocka_unit_test(every_instruction_of_a_family_reads_the_same),
        cmocka_unit_test(patched_bytecode_reads_the_same),
        cmocka_unit_test(successors_are_not_taken_for_each_other),
        cmocka_unit_test(nothing_is_worked_out_again_after_a_collection)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
