/* A stripped program with LuaJIT linked in, and none of its symbols exported. */
#include <lauxlib.h>
#include <lualib.h>

#include <stackweave/lua.h>

#include "tests/support/test.h"

static int caller_line(lua_State *L)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    const swv_stack *stack;
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    const swv_frame *frame = NULL;
    while ((frame = swv_stack_next(stack, frame)) && frame->kind != SWV_KIND_INTERPRETED)
        continue;
    lua_pushinteger(L, frame ? frame->line : 0);
    return 1;
}

static void attaches_by_the_macro(void **state)
{
    (void)state;
    swv_lua_status status = {.size = sizeof status};
    assert_int_equal(SWV_LUA_ATTACH(&status), 1);
    assert_string_equal(status.name, "LuaJIT 2.1");

    lua_State *L = luaL_newstate();
    lua_register(L, "caller_line", caller_line);
    assert_int_equal(luaL_dostring(L, "\n\nreturn (caller_line())"), 0);
    assert_int_equal(lua_tointeger(L, -1), 3);
    lua_close(L);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(attaches_by_the_macro)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
