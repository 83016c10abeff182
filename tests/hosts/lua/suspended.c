/* A fiber that is suspended inside Lua shows its own functions, and none of the running fiber's. */
#include <lauxlib.h>
#include <lualib.h>
#include <string.h>

#include "tests/weave/small_vm.h"

static lua_State *main_state, *fiber_state;
static const char *fiber_script;
static char seen[256];
static uint32_t seen_flags;

/* Each function is known by its chunk and the line that it is running, as "main:2". */
static int note(const ucontext_t *context)
{
    const swv_stack *stack = capture_of(context, NULL);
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
    return note(&fiber_context);
}

static int look_at_main(lua_State *state)
{
    (void)state;
    return note(&main_context);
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

static lua_State *new_state(void)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_register(state, "look_at_fiber", look_at_fiber);
    lua_register(state, "look_at_main", look_at_main);
    lua_register(state, "suspend", suspend);
    lua_register(state, "start_fiber", start_fiber);
    lua_register(state, "start_and_look_at_fiber", start_and_look_at_fiber);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_a_state_of_its_own),
        cmocka_unit_test(with_a_thread_of_its_own),
        cmocka_unit_test(with_the_state_of_the_running_one),
    };
    if (swv_hosts_attach(NULL) != 1)
        return 1;
    main_state = new_state();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    lua_close(main_state);
    return failed;
}
