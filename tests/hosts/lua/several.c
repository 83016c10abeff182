/* With several Luas in one process, a coroutine is read by its own version alone. */
#include <dlfcn.h>

#include <stackweave/stackweave.h>

#include "tests/support/test.h"

static struct lua {
    const char *library, *name;
    void *handle;
} luas[] = {{"liblua5.1.so.0", "Lua 5.1", NULL},
            {"liblua5.2.so.0", "Lua 5.2", NULL},
            {"liblua5.3.so.0", "Lua 5.3", NULL},
            {"liblua5.4.so.0", "Lua 5.4", NULL},
            {"libluajit-5.1.so.2", "LuaJIT", NULL}};

#define CALL(type, name) ((type)dlsym(lua->handle, name))

/* The script returns a coroutine. */
static void expect_frames(const struct lua *lua, const char *script, int count)
{
    void *state = CALL(void *(*)(void), "luaL_newstate")();
    CALL(void (*)(void *), "luaL_openlibs")(state);
    assert_int_equal(CALL(int (*)(void *, const char *), "luaL_loadstring")(state, script), 0);
    if (dlsym(lua->handle, "lua_callk"))
        CALL(void (*)(void *, int, int, intptr_t, void *), "lua_callk")(state, 0, 1, 0, NULL);
    else
        CALL(void (*)(void *, int, int), "lua_call")(state, 0, 1);

    char buffer[SWV_CAPTURE_BYTES(8)];
    const swv_stack *stack;
    swv_capture_options options = {.size = sizeof options, .flags = SWV_CAPTURE_STACKLESS};
    options.coroutine = CALL(void *(*)(void *, int), "lua_tothread")(state, -1);
    assert_int_equal(swv_capture(NULL, &options, buffer, sizeof buffer, &stack), count);
    assert_int_equal(stack->flags, 0);
    assert_string_equal(swv_stack_next(stack, NULL)->vm, lua->name);
    CALL(void (*)(void *), "lua_close")(state);
}

/* VMs are asked in the order in which they were loaded. */
static void check_in_order(bool is_reversed)
{
    const size_t count = ARRAY_LENGTH(luas);
    int loaded = 0;
    for (size_t i = 0; i < count; i++) {
        struct lua *lua = &luas[is_reversed ? count - 1 - i : i];
        loaded += (lua->handle = dlopen(lua->library, RTLD_NOW)) != NULL;
    }
    if (loaded < 2)
        skip_because("fewer than two Luas are installed");
    assert_int_equal(swv_lua_attach(NULL), loaded);
    for (const struct lua *lua = luas; lua < luas + count; lua++) {
        if (!lua->handle)
            continue;
        expect_frames(lua,
                      "local co = coroutine.create(function() coroutine.yield() end) "
                      "coroutine.resume(co) return co",
                      2);
        if (lua != luas) /* 5.1 begins a coroutine only with a Lua function */
            expect_frames(
                lua, "local co = coroutine.create(coroutine.yield) coroutine.resume(co) return co",
                1);
    }
    for (const struct lua *lua = luas; lua < luas + count; lua++) {
        if (lua->handle)
            dlclose(lua->handle);
        assert_null(dlopen(lua->library, RTLD_NOW | RTLD_NOLOAD)); /* or the order would stay */
    }
}

static void each_reads_only_its_own_coroutines(void **state)
{
    (void)state;
    check_in_order(false);
    check_in_order(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_reads_only_its_own_coroutines)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
