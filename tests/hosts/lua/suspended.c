/* A suspended fiber or coroutine shows its own functions, and none of those that are running. */
#include <errno.h>
#include <lauxlib.h>
#include <lualib.h>
#include <string.h>

#include "tests/weave/small_vm.h"

static lua_State *main_state, *fiber_state;
static const char *fiber_script;
static char seen[256];
static uint32_t seen_flags;

/* Each function is known by its chunk and the line that it is running, as "main:2". */
static int note(const swv_stack *stack)
{
    size_t used = 0;
    seen[0] = '\0';
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame)) && used < 200;)
        if (frame->kind != SWV_KIND_NATIVE)
            used += (size_t)snprintf(seen + used, sizeof seen - used, "%s:%d ", frame->source,
                                     frame->line);
    seen_flags = stack->flags;
    return 0;
}

static int look_at_fiber(lua_State *state)
{
    (void)state;
    return note(capture_of(&fiber_context, NULL));
}

static int look_at_main(lua_State *state)
{
    (void)state;
    return note(capture_of(&main_context, NULL));
}

static int suspend(lua_State *state)
{
    (void)state;
    fiber_suspend();
    return 0;
}

static void run(lua_State *state, const char *chunk, const char *script)
{
    assert_int_equal(luaL_loadbuffer(state, script, strlen(script), chunk), 0);
    assert_int_equal(lua_pcall(state, 0, 0, 0), 0);
}

static void run_fiber(void)
{
    run(fiber_state, "=fiber", fiber_script);
}

static int start_fiber(lua_State *state)
{
    (void)state;
    fiber_start(run_fiber);
    return 0;
}

static int start_and_look_at_fiber(lua_State *state)
{
    start_fiber(state);
    look_at_fiber(state);
    fiber_continue();
    return 0;
}

static const swv_stack *coroutine_stack;
static int coroutine_result;

static int capture_coroutine(const void *coroutine)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    swv_capture_options options = {
        .size = sizeof options, .flags = SWV_CAPTURE_STACKLESS, .coroutine = coroutine};
    return swv_capture(NULL, &options, buffer, sizeof buffer, &coroutine_stack);
}

static int look_at_coroutine(lua_State *state)
{
    coroutine_result = capture_coroutine(lua_tothread(state, 1));
    return coroutine_result < 0 ? 0 : note(coroutine_stack);
}

/* It yields only the last of its arguments. */
static int yield_last(lua_State *state)
{
    return lua_yield(state, 1);
}

static lua_State *new_state(void)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_register(state, "look_at_fiber", look_at_fiber);
    lua_register(state, "look_at_main", look_at_main);
    lua_register(state, "suspend", suspend);
    lua_register(state, "start_fiber", start_fiber);
    lua_register(state, "start_and_look_at_fiber", start_and_look_at_fiber);
    lua_register(state, "look_at_coroutine", look_at_coroutine);
    lua_register(state, "yield_last", yield_last);
    return state;
}

/* Calls the global on line 1, under a built-in function that line 2 calls from line 3. */
#define CALLING(global)                                   \
    "local function inner() " global "() end\n"           \
    "local function outer() ('x'):gsub('x', inner) end\n" \
    "outer()"

/* Lua 5.1 does not say which call a native frame runs, so it cannot part the calls of one state. */
static void expect_seen(const char *frames)
{
#if LUA_VERSION_NUM == 501 && !defined(LUA_JITLIBNAME)
    if (fiber_state == main_state) {
        assert_string_equal(seen, "");
        assert_int_equal(seen_flags, SWV_STACK_VM_LOST);
        return;
    }
#endif
    assert_string_equal(seen, frames);
    assert_int_equal(seen_flags, 0);
}

/* The running stack's calls are made after the suspended one's, and then before them. */
static void expect_own_frames_in(lua_State *state)
{
    fiber_state = state;
    fiber_script = CALLING("suspend");
    fiber_start(run_fiber);
    run(main_state, "=main", CALLING("look_at_fiber"));
    fiber_continue();
    expect_seen("fiber:1 fiber:2 fiber:3 ");

    run(main_state, "=main", CALLING("start_and_look_at_fiber"));
    expect_seen("fiber:1 fiber:2 fiber:3 ");

    fiber_script = CALLING("look_at_main");
    run(main_state, "=main", CALLING("start_fiber"));
    expect_seen("main:1 main:2 main:3 ");
}

static void with_a_state_of_its_own(void **state)
{
    (void)state;
    lua_State *own = new_state();
    expect_own_frames_in(own);
    lua_close(own);
}

static void with_a_thread_of_its_own(void **state)
{
    (void)state;
    expect_own_frames_in(lua_newthread(main_state));
}

static void with_the_state_of_the_running_one(void **state)
{
    (void)state;
    expect_own_frames_in(main_state);
}

/* As CALLING, but in a coroutine that is resumed once, and then looked at from line 4. */
#define IN_COROUTINE(statement)                           \
    "local function inner() " statement " end\n"          \
    "local function outer(...) inner() end\n"             \
    "co = coroutine.create(function() outer(1, 2) end)\n" \
    "coroutine.resume(co) look_at_coroutine(co)"

static void expect_coroutine(const char *script, const char *builtin)
{
    run(main_state, "=co", script);
    assert_int_equal(coroutine_result, 4);
    assert_string_equal(seen, "co:1 co:2 co:3 ");
    assert_int_equal(seen_flags, 0);
    assert_int_equal(coroutine_stack->end, SWV_END_ROOT);
    const swv_frame *innermost = swv_stack_next(coroutine_stack, NULL);
    assert_string_equal(innermost->name, builtin);
    assert_string_equal(swv_stack_next(coroutine_stack, innermost)->name, "inner");
    assert_contains(innermost->vm, "Lua");
}

static void a_coroutine_shows_where_it_yielded_or_failed(void **state)
{
    (void)state;
    expect_coroutine(IN_COROUTINE("coroutine.yield(1)"), "coroutine.yield");
    expect_coroutine(IN_COROUTINE("yield_last(print, 1)"), "yield_last");
    expect_coroutine(IN_COROUTINE("error('x')"), "error");
}

static void a_coroutine_that_has_not_begun_or_has_returned_is_empty(void **state)
{
    (void)state;
    run(main_state, "=co", "look_at_coroutine(coroutine.create(function() end))");
    assert_int_equal(coroutine_result, 0);
    run(main_state, "=co", IN_COROUTINE("return"));
    assert_int_equal(coroutine_result, 0);
    assert_int_equal(seen_flags, 0);
}

static void a_deep_coroutine_keeps_its_innermost_frames(void **state)
{
    (void)state;
    run(main_state, "=co",
        IN_COROUTINE("n = (n or 0) + 1 if n < 5000 then inner() end coroutine.yield()"));
    assert_true(coroutine_result > 64);
    assert_int_equal(coroutine_stack->end, SWV_END_DEPTH);
    assert_int_equal(seen_flags, 0);
}

static void only_a_coroutine_at_rest_is_captured(void **state)
{
    (void)state;
    run(main_state, "=co",
        "coroutine.wrap(function() look_at_coroutine(coroutine.running()) end)()");
    assert_int_equal(coroutine_result, -EBUSY);
    run(main_state, "=co",
        "co = coroutine.create(function() coroutine.wrap(function() look_at_coroutine(co) end)() "
        "end) coroutine.resume(co)");
    assert_int_equal(coroutine_result, -EBUSY);

    lua_newtable(main_state);
    assert_int_equal(capture_coroutine(lua_topointer(main_state, -1)), -ENOENT);
    assert_int_equal(capture_coroutine((const void *)8), -ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_a_state_of_its_own),
        cmocka_unit_test(with_a_thread_of_its_own),
        cmocka_unit_test(with_the_state_of_the_running_one),
        cmocka_unit_test(a_coroutine_shows_where_it_yielded_or_failed),
        cmocka_unit_test(a_coroutine_that_has_not_begun_or_has_returned_is_empty),
        cmocka_unit_test(a_deep_coroutine_keeps_its_innermost_frames),
        cmocka_unit_test(only_a_coroutine_at_rest_is_captured),
    };
    if (swv_hosts_attach(NULL) != 1)
        return 1;
    main_state = new_state();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    lua_close(main_state);
    return failed;
}
