/* Two VMs on one stack: Lua calls Toy, which calls Lua, which calls Toy. */
#include <lauxlib.h>
#include <lua.h>
#include <stdio.h>

#include <stackweave/lua.h>

#include "examples/jit/toy.h"

#include "tests/support/test.h"

static const char script[] = "function inner(x)\n"
                             "  return toy('last', x) + 1\n"
                             "end\n"
                             "function outer(x)\n"
                             "  return toy('first', x) + 1\n"
                             "end\n";

static const char program[] = "def same    x                end\n"
                              "def last    x look:same      end\n"
                              "def inlined x inner:same     end\n"
                              "def jitted  x inlined        end\n"
                              "def first   x jitted         end\n";

static lua_State *lua;
static struct toy *toy;
static char order[512];

static int call_toy(lua_State *state)
{
    lua_pushinteger(state,
                    toy_call(toy_find(toy, lua_tostring(state, 1)), lua_tointeger(state, 2)));
    return 1;
}

static int64_t call_lua(const char *name, int64_t x)
{
    lua_getglobal(lua, name);
    lua_pushinteger(lua, x);
    lua_call(lua, 1, 1);
    x = lua_tointeger(lua, -1);
    lua_pop(lua, 1);
    return x;
}

static int64_t call_inner(toy_callback *callback, int64_t x)
{
    return call_lua("inner", callback(x));
}

/* Notes each frame of either VM by its source and running line. */
static int64_t look(toy_callback *callback, int64_t x)
{
    static char buffer[SWV_CAPTURE_BYTES(128)];
    const swv_stack *stack;
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    assert_int_equal(stack->end, SWV_END_ROOT);
    assert_int_equal(stack->flags, 0);
    int used = 0;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        if (frame->kind != SWV_KIND_NATIVE)
            used += snprintf(order + used, sizeof order - (size_t)used, "%s:%d ", frame->source,
                             frame->line);
    return callback(x);
}

static void frames_of_both_stand_in_order(void **state)
{
    (void)state;
    static const struct toy_native natives[] = {
        {"inner", call_inner}, {"look", look}, {NULL, NULL}};
    assert_int_equal(toy_weave_interpreter(), 0);
    assert_int_equal(swv_lua_attach(NULL), 1);
    toy = toy_load("b.toy", program, natives);
    toy_compile(toy_find(toy, "jitted"));
    lua = luaL_newstate();
    lua_register(lua, "toy", call_toy);
    assert_int_equal(luaL_loadbuffer(lua, script, sizeof script - 1, "@a.lua"), LUA_OK);
    lua_call(lua, 0, 0);

    assert_int_equal(call_lua("outer", 40), 42);
    assert_string_equal(order, "b.toy:2 a.lua:2 b.toy:3 b.toy:4 b.toy:5 a.lua:5 ");
    lua_close(lua);
    toy_close(toy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(frames_of_both_stand_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
