/* Closures' names, and libffi's frames woven between Lua's. */
#include <errno.h>
#include <ffi.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <string.h>

#include <stackweave/stackweave.h>

#include "tests/support/test.h"

static ffi_cif takes_pointer;
static ffi_closure *closure;
static void *closure_code;
static swv_ffi_name *closure_name;
static char seen[1024];

static void make_closure(const char *name, void (*function)(ffi_cif *, void *, void **, void *))
{
    static ffi_type *types[] = {&ffi_type_pointer};
    assert_int_equal(ffi_prep_cif(&takes_pointer, FFI_DEFAULT_ABI, 1, &ffi_type_void, types),
                     FFI_OK);
    closure = ffi_closure_alloc(sizeof *closure, &closure_code);
    assert_int_equal(swv_ffi_name_create(name, FFI_FN(function), seen, &closure_name), 0);
    assert_int_equal(
        ffi_prep_closure_loc(closure, &takes_pointer, SWV_FFI_DISPATCH, closure_name, closure_code),
        FFI_OK);
}

static void free_closure(void)
{
    ffi_closure_free(closure);
    swv_ffi_name_destroy(closure_name);
}

static int look(lua_State *lua);

REAL_FRAME static void calls_lua(ffi_cif *cif, void *result, void **arguments, void *user)
{
    (void)cif, (void)result;
    assert_ptr_equal(user, seen);
    lua_State *lua = *(lua_State **)arguments[0];
    lua_getglobal(lua, "inner");
    lua_call(lua, 0, 0);
}

REAL_FRAME static void foreign(void *argument)
{
    ((void (*)(void *))closure_code)(argument);
}

REAL_FRAME static int call_foreign(lua_State *lua)
{
    ffi_call(&takes_pointer, FFI_FN(foreign), NULL, (void *[]){&lua});
    return 0;
}

REAL_FRAME static void run_script(const char *script)
{
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    lua_register(lua, "look", look);
    lua_register(lua, "call_foreign", call_foreign);
    assert_int_equal(luaL_loadbuffer(lua, script, strlen(script), "=script"), LUA_OK);
    assert_int_equal(lua_pcall(lua, 0, 0, 0), LUA_OK);
    lua_close(lua);
}

/* Lists this file's functions, ffi_call, the closure and Lua's lines, innermost first. */
REAL_FRAME static int look(lua_State *lua)
{
    (void)lua;
#define KNOWN(function)                  \
    {                                    \
#function, (uintptr_t)(function) \
    }
    const struct {
        const char *name;
        uintptr_t start;
    } known[] = {KNOWN(look),     KNOWN(calls_lua),    KNOWN(foreign),
                 KNOWN(ffi_call), KNOWN(call_foreign), KNOWN(run_script)};
    static char buffer[SWV_CAPTURE_BYTES(128)];
    const swv_stack *stack;
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    assert_int_equal(stack->end, SWV_END_ROOT);
    assert_int_equal(stack->flags, 0);
    FILE *text = fmemopen(seen, sizeof seen, "w");
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        if (frame->kind == SWV_KIND_INTERPRETED)
            fprintf(text, "%s:%d ", frame->source, frame->line);
        else if (frame->vm && strcmp(frame->vm, "libffi") == 0 && frame->name)
            fprintf(text, "<%s> ", frame->name);
        for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
            if ((frame->flags & SWV_FRAME_PHYSICAL) && frame->function_start == known[i].start)
                fprintf(text, "%s ", known[i].name);
    }
    fclose(text);
    return 0;
}

static void weaves_lua_on_both_sides(void **state)
{
    (void)state;
    assert_int_equal(swv_lua_attach(NULL), 1);
    make_closure("on_event", calls_lua);
    run_script("function inner()\n look()\n end\n"
               "local function outer()\n call_foreign()\n end\n"
               "outer()\n");
    /* On aarch64, ffi_call ends in a tail call. */
    char expected[128];
    snprintf(
        expected, sizeof expected,
        "look script:2 calls_lua <on_event> foreign %scall_foreign script:5 script:7 run_script ",
        ON_AARCH64 ? "" : "ffi_call ");
    assert_string_equal(seen, expected);
    free_closure();
}

static void an_error_takes_the_name_along(void **state)
{
    (void)state;
    assert_int_equal(swv_lua_attach(NULL), 1);
    make_closure("on_event", calls_lua);
    run_script("function inner() error() end\n assert(not pcall(call_foreign))\n look()\n");
    assert_string_equal(seen, "look script:3 run_script ");
    free_closure();
}

REAL_FRAME static void frees_itself(ffi_cif *cif, void *result, void **arguments, void *user)
{
    (void)cif, (void)result, (void)arguments;
    swv_ffi_name_destroy(closure_name);
    assert_int_equal(swv_ffi_name_create("other", FFI_FN(look), user, &closure_name), 0);
    look(NULL);
}

static void the_longest_name_outlasts_its_record(void **state)
{
    (void)state;
    char name[SWV_FFI_MAX_NAME + 1] = "", expected[256];
    memset(name, 'n', SWV_FFI_MAX_NAME);
    make_closure(name, frees_itself);
    foreign(NULL);
    snprintf(expected, sizeof expected, "look <%s> foreign ", name);
    assert_string_equal(seen, expected);
    free_closure();
}

static void refuses_bad_names(void **state)
{
    (void)state;
    char too_long[SWV_FFI_MAX_NAME + 2] = "";
    memset(too_long, 'n', SWV_FFI_MAX_NAME + 1);
    swv_ffi_name *name;
    assert_int_equal(swv_ffi_name_create(too_long, FFI_FN(look), NULL, &name), -ENAMETOOLONG);
    assert_int_equal(swv_ffi_name_create("", FFI_FN(look), NULL, &name), -EINVAL);
    assert_int_equal(swv_ffi_name_create(NULL, FFI_FN(look), NULL, &name), -EINVAL);
    assert_int_equal(swv_ffi_name_create("name", NULL, NULL, &name), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weaves_lua_on_both_sides),
        cmocka_unit_test(an_error_takes_the_name_along),
        cmocka_unit_test(the_longest_name_outlasts_its_record),
        cmocka_unit_test(refuses_bad_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
