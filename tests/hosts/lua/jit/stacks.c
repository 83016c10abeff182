/* LuaJIT in this process. With an argument, the library must be the one in that folder. */
#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hosts/lua/jit/objects.h"
#include "tests/hosts/lua/jit/loads.h"
#include "tests/hosts/lua/own_heap.h"
#include "tests/support/step.h"
#include "tests/support/test.h"

#define EXIT_SKIPPED 77

static char buffer[SWV_CAPTURE_BYTES(512)];

struct stepped {
    lua_State *state;
    struct tally tally;
    int rounds;
    /* Unmarked steps with no Lua frame: since the last that had a line, and between two that had.
     */
    long bare, holes;
};

static void run_load(void *user)
{
    struct stepped *stepped = user;
    loads_run(stepped->state, stepped->tally.load, stepped->rounds);
}

static void judge_step(ucontext_t *context, void *user)
{
    struct stepped *stepped = user;
    struct tally before = stepped->tally, *after = &stepped->tally;
    loads_judge(context, after);
    long had_line = before.with_lua - before.no_line;
    if (after->with_lua - after->no_line > had_line) {
        stepped->holes += stepped->bare;
        stepped->bare = 0;
    } else if (had_line && after->with_lua == before.with_lua && after->rooted > before.rooted &&
               after->lost == before.lost && after->trimmed == before.trimmed) {
        stepped->bare++;
    }
}

/* Every instruction has a possible stack. `allowed` in 1000 may lack Lua frames: a stack moves. */
static struct tally step_through(const char *load, int warm_runs, int rounds, int allowed)
{
    if (SANITIZED)
        skip_because("the sanitizer's own code would be stepped through, and is not reentrant");
    struct stepped stepped = {loads_open(1), {.load = load}, .rounds = rounds};
    for (int i = 0; i < warm_runs; i++)
        run_load(&stepped);
    single_step(run_load, judge_step, &stepped);
    lua_close(stepped.state);

    struct tally tally = stepped.tally;
    print_message("%ld steps: %ld cut, %ld lost, %ld trimmed, %ld with no line\n", tally.samples,
                  tally.samples - tally.rooted, tally.lost, tally.trimmed, tally.no_line);
    assert_int_equal(tally.impossible, 0);
    assert_int_equal(stepped.holes, 0);
    assert_int_equal(tally.rooted + tally.switching, tally.samples);
    assert_in_range(tally.lost, 0, tally.samples * allowed / 1000);
    assert_true(tally.with_lua > tally.samples / 2);
    return tally;
}

static void steps_through_traces(void **state)
{
    (void)state;
    struct tally tally = step_through("traces", 2000, 5, 0);
    assert_true(tally.compiled > tally.samples / 4);
    assert_true(tally.inlined > 0);
    assert_int_equal(tally.trimmed, 0); /* entering and leaving the VM hide no call */
    assert_true(tally.activities[SWV_ACTIVITY_JIT] >= tally.compiled / 2);
}

static void steps_through_the_interpreter(void **state)
{
    (void)state;
    struct tally tally = step_through("interpreted", 1, 6, 0);
    assert_int_equal(tally.activities[SWV_ACTIVITY_JIT], 0);
    assert_true(tally.activities[SWV_ACTIVITY_INTERPRETER] > tally.samples / 4);
}

static void steps_through_coroutines(void **state)
{
    (void)state;
    step_through("coroutines", 1, 8, 30);
}

static void steps_through_errors(void **state)
{
    (void)state;
    step_through("errors", 1, 40, 0);
}

static void steps_through_stack_growth(void **state)
{
    (void)state;
    step_through("growth", 1, 50, 50);
}

static void steps_through_callbacks(void **state)
{
    (void)state;
    step_through("callbacks", 1, 10, 0);
}

static void steps_through_hooks(void **state)
{
    (void)state;
    step_through("hooks", 1, 10, 0);
}

static void steps_through_exits(void **state)
{
    (void)state;
    assert_true(step_through("exits", 100, 12, 0).compiled > 0);
}

static void steps_through_the_compiler(void **state)
{
    (void)state;
    /* Without GC64, an exit that restores its frame's function overwrites the link for a moment. */
    struct tally tally = step_through("flushes", 0, 30, has_narrow_references() ? 1 : 0);
    assert_true(tally.activities[SWV_ACTIVITY_COMPILER] > tally.samples / 10);
}

static void call_top(void *state)
{
    lua_pushvalue(state, -1);
    lua_call(state, 0, 0);
}

/* Steps in a function that a trace has called, by activity. [1] has those in lua_gettop. */
static long called[2][SWV_ACTIVITY_COMPILER + 1];

static void note_callee(ucontext_t *context, void *user)
{
    (void)user;
    const swv_stack *stack;
    if (swv_capture(context, NULL, buffer, sizeof buffer, &stack) <= 0)
        return;
    const swv_frame *leaf = swv_stack_next(stack, NULL), *caller = swv_stack_next(stack, leaf);
    if (leaf->kind == SWV_KIND_NATIVE && caller && caller->kind == SWV_KIND_JIT)
        called[leaf->function_start == (uintptr_t)lua_gettop][stack->activity]++;
}

/* Any function of the API stands for those of a program that has LuaJIT linked in. */
static void tells_the_ffi_from_helpers_in_the_vms_own_module(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer's own code would be stepped through, and is not reentrant");
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    assert_false(luaL_loadstring(L, "local ffi, thread = require 'ffi', ...\n"
                                    "thread = ffi.cast('void *', thread)\n"
                                    "ffi.cdef 'int lua_gettop(void *);'\n"
                                    "local list = {1, 2, 3}\n"
                                    "local function run()\n"
                                    "  for _ = 1, 20 do\n"
                                    "    list[4] = ffi.C.lua_gettop(thread) + #list\n"
                                    "  end\n"
                                    "end\n"
                                    "for _ = 1, 20 do run() end return run"));
    lua_pushlightuserdata(L, L);
    lua_call(L, 1, 1);
    single_step(call_top, note_callee, L);
    lua_close(L);
    assert_true(called[1][SWV_ACTIVITY_NATIVE] > 20 && !called[1][SWV_ACTIVITY_JIT]);
    assert_true(called[0][SWV_ACTIVITY_JIT] > 20 && !called[0][SWV_ACTIVITY_NATIVE]);
}

static void *sample_load(void *user)
{
    loads_sample(user, 7, 1500);
    return NULL;
}

static void samples_a_state_on_each_thread(void **state)
{
    (void)state;
    struct tally tallies[LOAD_COUNT];
    pthread_t threads[LOAD_COUNT];
    for (int i = 0; i < LOAD_COUNT; i++) {
        tallies[i] = (struct tally){.load = load_names[i]};
        assert_int_equal(pthread_create(&threads[i], NULL, sample_load, &tallies[i]), 0);
    }
    for (int i = 0; i < LOAD_COUNT; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < LOAD_COUNT; i++) {
        const struct tally *tally = &tallies[i];
        assert_int_equal(tally->impossible, 0);
        assert_in_range(tally->rooted + tally->switching, tally->samples * 99 / 100,
                        tally->samples);
        assert_in_range(tally->with_lua, tally->samples / 2, tally->samples);
        if (strcmp(tally->load, "garbage") == 0)
            assert_true(tally->activities[SWV_ACTIVITY_GC] > tally->samples / 10);
    }
}

static int push_frames(lua_State *L, bool by_name)
{
    const swv_stack *stack;
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    assert_int_equal(stack->end, SWV_END_ROOT);
    assert_int_equal(stack->flags, 0);
    lua_pushliteral(L, "");
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        if (!frame->vm)
            continue;
        if (by_name)
            lua_pushfstring(L, "%s@%s ", frame->name ? frame->name : "?",
                            frame->source ? frame->source : "C");
        else if (frame->kind == SWV_KIND_NATIVE)
            lua_pushliteral(L, "C ");
        else
            lua_pushfstring(L, "%d:%d ", frame->first_line, frame->line);
        lua_concat(L, 2);
    }
    return 1;
}

static int woven(lua_State *L)
{
    return push_frames(L, false);
}

static int names(lua_State *L)
{
    return push_frames(L, true);
}

static int via_c(lua_State *L)
{
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

static lua_State *open_state(void)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_register(L, "names", names);
    lua_pushboolean(L, true);
    lua_pushcclosure(L, names, 1);
    lua_setglobal(L, "exported");
    return L;
}

static void agrees_with_the_debug_library(void **state)
{
    (void)state;
    lua_State *L = open_state();
    assert_int_equal(luaL_loadfile(L, SOURCE_DIR "/tests/hosts/lua/jit/nests.lua"), 0);
    lua_pushcfunction(L, woven);
    lua_pushcfunction(L, via_c);
    lua_pushinteger(L, 20240229);
    lua_pushinteger(L, 3000);
    if (lua_pcall(L, 4, 0, 0) != 0)
        fail_msg("%s", lua_tostring(L, -1));
    lua_close(L);
}

static void expect_names(const char *code, const char *expected)
{
    lua_State *L = open_state();
    if (luaL_loadbuffer(L, code, strlen(code), "=t") != 0 || lua_pcall(L, 0, 1, 0) != 0)
        fail_msg("%s", lua_tostring(L, -1));
    assert_string_equal(lua_tostring(L, -1), expected);
    lua_close(L);
}

static void names_functions(void **state)
{
    (void)state;
    expect_names("local t = {} function t:method() return (names()) end return (t:method())",
                 "names@C method@t main chunk@t ");
    expect_names("local r; ('a'):gsub('a', function() r = names() end) return r",
                 "names@C ?@t string.gsub@C main chunk@t ");
    expect_names("package.loaded.library = {entry = exported} local alias = exported "
                 "return (select(2, pcall(alias)))",
                 "library.entry@C pcall@C main chunk@t ");
    expect_names("local M = {} function M.parse() return (names()) end package.loaded.M = M "
                 "local function hop() return M.parse() end return (hop())",
                 "names@C M.parse@t main chunk@t ");
    expect_names("return (table.foreach({1}, names))", "names@C table.foreach@C main chunk@t ");
}

static void does_not_name_a_function_after_its_tail_caller(void **state)
{
    (void)state;
    expect_names("local function callee() return (names()) end "
                 "local function caller() return callee() end return (caller())",
                 "names@C ?@t main chunk@t ");
}

/* `call` reaches caller, which calls names itself, or else jumps to a function that has no name. */
static void expect_field_name(const char *call)
{
    for (int jumps = 0; jumps < 2; jumps++) {
        char code[512], expected[64];
        snprintf(code, sizeof code,
                 "local function caller(self) return %s end local class = {f = caller} "
                 "local function new() return setmetatable({}, {__index = class}) end "
                 "local object, proxy = new(), newproxy(true) getmetatable(proxy).__index = class "
                 "nest = {a = {b = class}} setmetatable(_G, {__index = class}) "
                 "local function run() local own = class return (%s) end return (run())",
                 jumps ? "(function() return (names()) end)()" : "(names())", call);
        snprintf(expected, sizeof expected, "names@C %s@t run@t main chunk@t ", jumps ? "?" : "f");
        expect_names(code, expected);
    }
}

static void believes_a_field_only_if_it_holds_the_function(void **state)
{
    (void)state;
    static const char *const calls[] = {"own.f()",   "class.f()", "nest.a.b.f()", "object:f()",
                                        "proxy:f()", "new():f()", "f()"};
    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++)
        expect_field_name(calls[i]);
}

static void names_chunks_without_files(void **state)
{
    (void)state;
    expect_names("return (loadstring('return (names())\\n-- more')())",
                 "names@C main chunk@[string \"return (names())...\"] main chunk@t ");
    expect_names("local bare = loadstring(string.dump(function() return (names()) end, true), "
                 "'=stripped') return (bare())",
                 "names@C bare@stripped main chunk@t ");
}

/* Captures with a number in place of the second frame's link: each that is short of the bottom. */
static int spoil_link(lua_State *L)
{
    const struct lj_thread *wide = (const void *)L;
    const struct lj_narrow_thread *narrow = (const void *)L;
    bool is_narrow = lj_is_narrow_thread(L);
    void *link = is_narrow ? (void *)(narrow->stack + 2 * LJ_SLOT + sizeof(uint32_t))
                           : (void *)(wide->stack + 5 * LJ_SLOT);
    size_t size = is_narrow ? sizeof(uint32_t) : sizeof(uint64_t);
    uint64_t original;
    memcpy(&original, link, size);
    for (uint64_t number = 0; number < (is_narrow ? 16 : 32); number++) {
        const swv_stack *stack;
        memcpy(link, &number, size);
        assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
        memcpy(link, &original, size);
        bool has_first = false;
        for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
            has_first |= frame->vm && frame->first_line == 2;
        if (!has_first && !(stack->flags & SWV_STACK_VM_LOST))
            fail_msg("a link of %d hides a frame, with no mark", (int)number);
    }
    return 0;
}

/* When a stack has moved, the allocator writes a bin's number there before the thread is told. */
static void marks_a_chain_that_ends_above_the_bottom(void **state)
{
    (void)state;
    lua_State *L = open_state();
    lua_register(L, "spoil_link", spoil_link);
    if (luaL_dostring(L, "local function second() spoil_link() end\n"
                         "local function first() second() end\n"
                         "coroutine.wrap(first)()"))
        fail_msg("%s", lua_tostring(L, -1));
    lua_close(L);
}

static int capture_at_every_size(lua_State *L)
{
    (void)L;
    for (int frames = 4; frames < 300; frames++) {
        const swv_stack *stack;
        assert_true(swv_capture(NULL, NULL, buffer, SWV_CAPTURE_BYTES(frames), &stack) > 0);
        assert_int_equal(stack->flags, 0);
    }
    return 0;
}

/* Such a stack is truncated, and lacks nothing on this side of the cut. */
static void does_not_mark_coroutines_beyond_the_buffer(void **state)
{
    (void)state;
    lua_State *L = open_state();
    lua_register(L, "capture", capture_at_every_size);
    if (luaL_dostring(L, "local function nest(n)\n"
                         "  if n > 0 then coroutine.wrap(nest)(n - 1) else capture() end\n"
                         "end\n"
                         "nest(120)"))
        fail_msg("%s", lua_tostring(L, -1));
    lua_close(L);
}

/* Its own frames are not running, but lie under those of the call. */
static void weaves_a_call_on_a_suspended_thread(void **state)
{
    (void)state;
    lua_State *L = open_state(), *thread = lua_newthread(L);
    assert_int_equal(luaL_loadstring(thread, "coroutine.yield()"), 0);
    assert_int_equal(lua_resume(thread, 0), LUA_YIELD);
    lua_getglobal(thread, "names");
    lua_call(thread, 0, 1);
    assert_string_equal(lua_tostring(thread, -1), "names@C ");
    lua_close(L);
}

/* Calls back and forth between two states, and between two threads of one. */
static lua_State *sides[3];

static int cross(lua_State *L)
{
    lua_State *other = sides[lua_tointeger(L, 1)];
    lua_getglobal(other, "hop");
    lua_pushinteger(other, lua_tointeger(L, 2));
    lua_call(other, 1, 1);
    char text[512];
    snprintf(text, sizeof text, "%s", lua_tostring(other, -1));
    lua_pop(other, 1);
    lua_pushstring(L, text);
    return 1;
}

static void weaves_states_that_call_each_other(void **state)
{
    (void)state;
    static const char code[] = "function hop(n) return n == 0 and names() or cross(n % 3, n - 1) "
                               ".. '' end";
    for (int i = 0; i < 2; i++) {
        sides[i] = open_state();
        lua_register(sides[i], "cross", cross);
        assert_int_equal(luaL_loadbuffer(sides[i], code, strlen(code), i ? "=b" : "=a"), 0);
        lua_call(sides[i], 0, 0);
    }
    sides[2] = lua_newthread(sides[0]);
    lua_getglobal(sides[0], "hop");
    lua_pushinteger(sides[0], 5);
    lua_call(sides[0], 1, 1);
    assert_string_equal(lua_tostring(sides[0], -1),
                        "names@C hop@b cross@C hop@a cross@C hop@a cross@C "
                        "hop@b cross@C hop@a cross@C hop@a ");
    lua_close(sides[0]);
    lua_close(sides[1]);
}

int main(int argc, char **argv)
{
    Dl_info library;
    if (argc > 1 && access(argv[1], F_OK) != 0) {
        printf("skipped: %s is absent; scripts/extras/luajit makes it\n", argv[1]);
        return EXIT_SKIPPED;
    }
    if (argc > 1 && (!dladdr(dlsym(RTLD_DEFAULT, "luaJIT_setmode"), &library) ||
                     strncmp(library.dli_fname, argv[1], strlen(argv[1])) != 0)) {
        printf("LuaJIT was not loaded from %s\n", argv[1]);
        return 1;
    }
    loads_prepare();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_debug_library),
        cmocka_unit_test(names_functions),
        cmocka_unit_test(does_not_name_a_function_after_its_tail_caller),
        cmocka_unit_test(believes_a_field_only_if_it_holds_the_function),
        cmocka_unit_test(names_chunks_without_files),
        cmocka_unit_test(weaves_states_that_call_each_other),
        cmocka_unit_test(marks_a_chain_that_ends_above_the_bottom),
        cmocka_unit_test(does_not_mark_coroutines_beyond_the_buffer),
        cmocka_unit_test(weaves_a_call_on_a_suspended_thread),
        cmocka_unit_test(steps_through_traces),
        cmocka_unit_test(steps_through_the_interpreter),
        cmocka_unit_test(steps_through_coroutines),
        cmocka_unit_test(steps_through_errors),
        cmocka_unit_test(steps_through_stack_growth),
        cmocka_unit_test(steps_through_callbacks),
        cmocka_unit_test(steps_through_hooks),
        cmocka_unit_test(steps_through_exits),
        cmocka_unit_test(steps_through_the_compiler),
        cmocka_unit_test(tells_the_ffi_from_helpers_in_the_vms_own_module),
        cmocka_unit_test(samples_a_state_on_each_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
