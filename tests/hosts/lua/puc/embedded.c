/* What only a C host can do with its states. It is built for each version and way of linking. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/lua.h>
#include <stackweave/vm.h>

#include "tests/support/test.h"

int luaopen_probe(lua_State *state);

static __thread char buffer[SWV_CAPTURE_BYTES(512)];
static __thread const swv_stack *stack;
static __thread char text[1024];

/* The frames that the VM knows, from the root: Lua's with their lines. */
static const char *path(const swv_stack *captured)
{
    char rest[sizeof text];
    text[0] = '\0';
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(captured, frame));) {
        if (!frame->vm)
            continue;
        memcpy(rest, text, sizeof rest);
        const char *name = frame->name ? frame->name : "?";
        if (frame->kind == SWV_KIND_INTERPRETED)
            snprintf(text, sizeof text, " %.60s:%d%.900s", name, frame->line, rest);
        else
            snprintf(text, sizeof text, " %.60s%.900s", name, rest);
    }
    return text + (text[0] == ' ');
}

static int look(lua_State *state)
{
    (void)state;
    swv_capture(NULL, NULL, buffer, sizeof buffer, &stack);
    return 0;
}

static lua_State *open_state(const char *script)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_register(state, "look", look);
    if (luaL_dostring(state, script))
        fail_msg("%s", lua_tostring(state, -1));
    return state;
}

static void call_global(lua_State *state, const char *name)
{
    lua_getglobal(state, name);
    if (lua_pcall(state, 0, 0, 0))
        fail_msg("%s", lua_tostring(state, -1));
}

static void expect(const char *expected)
{
    assert_string_equal(path(stack), expected);
    assert_int_equal(stack->end, SWV_END_ROOT);
    assert_int_equal(stack->flags, 0);
}

static int attach(void **unused)
{
    (void)unused;
    swv_lua_status status = {.size = sizeof status};
#ifdef HIDDEN
    assert_int_equal(swv_lua_attach(&status), -ENOENT);
    assert_int_equal(SWV_LUA_ATTACH(&status), 1);
#elif defined LISTED
    assert_int_equal(SWV_LUA_ATTACH(&status), 1);
#else
    assert_int_equal(swv_lua_attach(&status), 1);
#endif
    assert_string_equal(status.name, LUA_VERSION);
    assert_string_equal(status.reason, "");
    return 0;
}

static void attaching_again_repeats_no_frame(void **unused)
{
    (void)unused;
    assert_int_equal(SWV_LUA_ATTACH(NULL), 1);
    lua_close(open_state("look()"));
    expect("main chunk:1 look");
}

static void unprotected_calls_on_a_new_thread(void **unused)
{
    (void)unused;
    lua_State *state = open_state("function inner() look() end\nfunction outer() inner() end");
    lua_State *thread = lua_newthread(state);
    lua_getglobal(thread, "outer");
    lua_call(thread, 0, 0);
    lua_close(state);
    expect("outer:2 inner:1 look");
}

static int resume(lua_State *thread)
{
#if LUA_VERSION_NUM == 501
    return lua_resume(thread, 0);
#elif LUA_VERSION_NUM < 504
    return lua_resume(thread, NULL, 0);
#else
    int results;
    return lua_resume(thread, NULL, 0, &results);
#endif
}

static void resumed_from_c(void **unused)
{
    (void)unused;
    lua_State *state = open_state("function inner() coroutine.yield()\nlook() end\n"
                                  "function body() inner() end");
    lua_State *thread = lua_newthread(state);
    lua_getglobal(thread, "body");
    assert_int_equal(resume(thread), LUA_YIELD);
    assert_int_equal(resume(thread), 0);
    lua_close(state);
    expect("body:3 inner:2 look");
}

static lua_State *first, *second;

/* cross(name): calls that global of the other state. */
static int cross(lua_State *state)
{
    lua_State *other = state == first ? second : first;
    lua_getglobal(other, lua_tostring(state, 1));
    lua_call(other, 0, 0);
    return 0;
}

static void states_that_call_each_other(void **unused)
{
    (void)unused;
    first = open_state("function a() cross 'b' end\nfunction c() cross 'd' end");
    second = open_state("\n\nfunction b() cross 'c' end\nfunction d() look() end");
    lua_register(first, "cross", cross);
    lua_register(second, "cross", cross);
    call_global(first, "a");
    lua_close(first);
    lua_close(second);
    expect("a:1 cross b:3 cross c:2 cross d:4 look");
}

/* As binding libraries do: one C function, told apart by an upvalue. */
static int bound(lua_State *state)
{
    look(state);
    return lua_gettop(state);
}

static void closures_of_one_c_function_keep_their_names(void **unused)
{
    (void)unused;
    lua_State *state = open_state("function one() pcall(api.read) end\n"
                                  "function two() pcall(api.write) end");
    lua_newtable(state);
    for (int i = 0; i < 2; i++) {
        lua_pushinteger(state, i);
        lua_pushcclosure(state, bound, 1);
        lua_setfield(state, -2, i ? "write" : "read");
    }
    lua_setglobal(state, "api");
    for (int round = 0; round < 2; round++) {
        call_global(state, "one");
        expect("one:1 pcall api.read");
        call_global(state, "two");
        expect("two:2 pcall api.write");
    }
    lua_close(state);
}

static void *run_own_state(void *argument)
{
    int number = (int)(intptr_t)argument;
    char script[64], expected[64];
    snprintf(script, sizeof script, "function f%d() look() end\nfunction run() f%d() end", number,
             number);
    snprintf(expected, sizeof expected, "run:2 f%d:1 look", number);
    lua_State *state = open_state(script);
    bool right = true;
    for (int i = 0; i < (EMULATED ? 20 : 2000) && right; i++) {
        call_global(state, "run");
        right = strcmp(path(stack), expected) == 0;
    }
    lua_close(state);
    return right ? NULL : "wrong";
}

static void each_thread_has_its_own_frames(void **unused)
{
    (void)unused;
    pthread_t threads[4];
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_own_state, (void *)i), 0);
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_null(result);
    }
}

static void look_from_handler(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    swv_capture(context, NULL, buffer, sizeof buffer, &stack);
}

static void *signal_self(void *unused)
{
    (void)unused;
    raise(SIGUSR1);
    return stack && stack->end == SWV_END_ROOT && !*path(stack) ? NULL : "wrong";
}

static int wait_for_thread(lua_State *state)
{
    pthread_t thread;
    void *result = "not run";
    if (pthread_create(&thread, NULL, signal_self, NULL) == 0)
        pthread_join(thread, &result);
    lua_pushboolean(state, !result);
    return 1;
}

static void a_thread_without_lua_gets_no_frames(void **unused)
{
    (void)unused;
    struct sigaction action = {.sa_sigaction = look_from_handler, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &action, NULL);
    lua_State *state = open_state("function run() assert(wait_for_thread()) end");
    lua_register(state, "wait_for_thread", wait_for_thread);
    call_global(state, "run");
    lua_close(state);
}

static int interrupt_capture(swv_walk *walk, void *user)
{
    (void)walk;
    (void)user;
    return raise(SIGUSR1);
}

static int look_twice(lua_State *state)
{
    static char outer_buffer[sizeof buffer];
    swv_capture_options options = {.size = sizeof options, .walk = interrupt_capture};
    const swv_stack *outer;
    swv_capture(NULL, &options, outer_buffer, sizeof outer_buffer, &outer);
    lua_pushstring(state, path(outer));
    return 1;
}

static void capture_within_capture(void **unused)
{
    (void)unused;
    struct sigaction action = {.sa_sigaction = look_from_handler, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &action, NULL);
    lua_State *state = open_state("function run() outer = look_twice() end");
    lua_register(state, "look_twice", look_twice);
    call_global(state, "run");
    lua_getglobal(state, "outer");
    assert_string_equal(lua_tostring(state, -1), "run:1 look_twice");
    lua_close(state);
    expect("run:1 look_twice");
}

static void count_hook(lua_State *state, lua_Debug *event)
{
    (void)event;
    look(state);
    lua_sethook(state, NULL, 0, 0);
}

static void a_c_hook_shows_the_live_line(void **unused)
{
    (void)unused;
    lua_State *state = open_state("function run()\nlocal n = 0\n"
                                  "for i = 1, 1000 do n = n + i end\nend");
    lua_sethook(state, count_hook, LUA_MASKCOUNT, 100);
    call_global(state, "run");
    lua_close(state);
    expect("run:3");
}

/* The interpreters' scripts, so that they cover this way of linking and the sanitizers too. */
__attribute__((unused)) static void run_script(void **script)
{
    lua_State *state =
        open_state("package.path = '" SOURCE_DIR "/tests/hosts/lua/puc/scripts/?.lua'\n"
                   "print = function(text) result = text end");
    lua_getglobal(state, "package");
    lua_getfield(state, -1, "preload");
    lua_pushcfunction(state, luaopen_probe);
    lua_setfield(state, -2, "probe");
    if (luaL_dostring(state, *script))
        fail_msg("%s", lua_tostring(state, -1));
    lua_getglobal(state, "result");
    assert_string_equal(lua_tostring(state, -1), "ok");
    lua_close(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attaching_again_repeats_no_frame),
        cmocka_unit_test(unprotected_calls_on_a_new_thread),
        cmocka_unit_test(resumed_from_c),
        cmocka_unit_test(states_that_call_each_other),
        cmocka_unit_test(closures_of_one_c_function_keep_their_names),
        cmocka_unit_test(each_thread_has_its_own_frames),
        cmocka_unit_test(a_thread_without_lua_gets_no_frames),
        cmocka_unit_test(capture_within_capture),
        cmocka_unit_test(a_c_hook_shows_the_live_line),
#ifndef HIDDEN /* the probe module attaches by names */
        cmocka_unit_test_prestate(run_script, "require 'constructed'"),
        cmocka_unit_test_prestate(run_script, EMULATED ? "arg = {'2', '8'} require 'nests'"
                                                       : "arg = {'2', '50'} require 'nests'"),
        cmocka_unit_test_prestate(run_script, EMULATED ? "arg = {'100', 'slow'} require 'races'"
                                                       : "arg = {'600'} require 'races'"),
#endif
    };
    return cmocka_run_group_tests(tests, attach, NULL);
}
