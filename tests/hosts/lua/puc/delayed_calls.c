/* Lua 5.2 collects once a call has its record, so a finalizer may run on a call with no frame. */
#include <stdio.h>
#include <string.h>

#include <lauxlib.h>
#include <lualib.h>

#include <stackweave/stackweave.h>

#include "tests/support/step.h"
#include "tests/support/test.h"

#define PATH_BYTES 128

/* Paths go from the root, and a C function with no native frame is in brackets. */
struct judge {
    const char *during, *after; /* the deepest path in the finalizer, and in the delayed call */
    int visits;                 /* stretches of steps in which the finalizer has shown */
    bool is_inside, was_deepest;
    char wrong[PATH_BYTES];
};

static int c_leaf(lua_State *state)
{
    lua_settop(state, 0);
    return 0;
}

static int c_finalizer(lua_State *state)
{
    lua_getglobal(state, "c_leaf");
    lua_call(state, 0, 0);
    return 0;
}

/* A table grows with no step of the collector, which leaves the step to the next call. */
static int through(lua_State *state)
{
    lua_getglobal(state, "t");
    lua_pushboolean(state, true);
    lua_rawseti(state, -2, 129);
    lua_settop(state, 1);
    lua_call(state, 0, 0);
    return 0;
}

static void spell(const swv_stack *stack, char path[PATH_BYTES])
{
    char inner[PATH_BYTES];
    *path = '\0';
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        bool is_bare = frame->kind == SWV_KIND_NATIVE && !(frame->flags & SWV_FRAME_PHYSICAL);
        if (frame->vm) {
            memcpy(inner, path, PATH_BYTES);
            snprintf(path, PATH_BYTES, is_bare ? "[%.20s] %.100s" : "%.20s %.100s", frame->name,
                     inner);
        }
    }
}

static bool begins(const char *whole, const char *part)
{
    return strncmp(whole, part, strlen(part)) == 0;
}

static void judge_step(ucontext_t *context, void *user)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    struct judge *judge = user;
    const swv_stack *stack;
    char path[PATH_BYTES];
    if (swv_capture(context, NULL, buffer, sizeof buffer, &stack) <= 0 || stack->flags)
        return;
    spell(stack, path);
    if (!begins(judge->during, path) && !begins(judge->after, path))
        memcpy(judge->wrong, path, sizeof path);
    bool is_inside = strstr(path, "finalizer");
    judge->visits += is_inside && !judge->is_inside;
    judge->is_inside = is_inside;
    judge->was_deepest |= strcmp(path, judge->during) == 0;
}

static lua_State *lua;

static void run_chunk(void *unused)
{
    (void)unused;
    lua_call(lua, 0, 0);
}

static void check(const char *finalizer, const char *work, const char *during, const char *after)
{
    lua = luaL_newstate();
    luaL_requiref(lua, "_G", luaopen_base, false);
    lua_register(lua, "c_leaf", c_leaf);
    lua_register(lua, "c_finalizer", c_finalizer);
    lua_register(lua, "through", through);
    const char *script =
        lua_pushfstring(lua,
                        "function leaf() end\n"
                        "function finalizer() leaf() end\n"
                        "t = {}\n"
                        "for i = 1, 128 do t[i] = true end\n"
                        "collectgarbage('setpause', 110)\n"
                        "collectgarbage('setstepmul', 1e6)\n"
                        "collectgarbage()\n"
                        "local a, b, c, d, e, f -- so that no live slot keeps the object\n"
                        "setmetatable({}, { __gc = %s })",
                        finalizer);
    assert_int_equal(luaL_loadstring(lua, work), 0);
    assert_int_equal(luaL_loadstring(lua, script), 0);
    lua_call(lua, 0, 0);
    struct judge judge = {.during = during, .after = after};
    single_step(run_chunk, judge_step, &judge);
    lua_close(lua);
    assert_string_equal(judge.wrong, "");
    assert_true(judge.was_deepest);
    assert_int_equal(judge.visits, 1);
}

/* `after` is the path of the delayed call once it runs, and `before` until then. */
#define CHECK_BOTH_FINALIZERS(work, before, after)                       \
    do {                                                                 \
        check("finalizer", work, before "finalizer leaf ", after);       \
        check("c_finalizer", work, before "c_finalizer c_leaf ", after); \
    } while (0)

static void a_script_calls_c(void **state)
{
    (void)state;
    CHECK_BOTH_FINALIZERS("t[129] = true; c_leaf()", "main chunk [c_leaf] ", "main chunk c_leaf ");
}

static void a_script_calls_lua(void **state)
{
    (void)state;
    CHECK_BOTH_FINALIZERS("t[129] = true; leaf()", "main chunk leaf ", "main chunk leaf ");
}

static void c_calls_c(void **state)
{
    (void)state;
    CHECK_BOTH_FINALIZERS("through(c_leaf)", "main chunk through [c_leaf] ",
                          "main chunk through c_leaf ");
}

static void c_calls_lua(void **state)
{
    (void)state;
    CHECK_BOTH_FINALIZERS("through(leaf)", "main chunk through leaf ", "main chunk through leaf ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_script_calls_c),
        cmocka_unit_test(a_script_calls_lua),
        cmocka_unit_test(c_calls_c),
        cmocka_unit_test(c_calls_lua),
    };
    return swv_hosts_attach(NULL) == 1 ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
