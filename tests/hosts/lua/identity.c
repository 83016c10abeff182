/* Which functions are one and which are two, on every VM. The cases are in identity.lua. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/stackweave.h>

#include "tests/hosts/lua/here.h"
#include "tests/hosts/lua/own_heap.h"
#include "tests/support/step.h"
#include "tests/support/test.h"

/* The innermost Lua function in the last capture. */
static const swv_frame *seen;

static void capture(void)
{
    seen = capture_here().lua;
    assert_non_null(seen);
}

/* Returns a table that describes the Lua function that the last capture was in. */
static int last(lua_State *state)
{
    char definition[17];
    assert_int_not_equal(seen->definition, 0);
    snprintf(definition, sizeof definition, "%016" PRIx64, seen->definition);
    lua_newtable(state);
    lua_pushstring(state, definition);
    lua_setfield(state, -2, "definition");
    lua_pushnumber(state, seen->instance);
    lua_setfield(state, -2, "instance");
    lua_pushstring(state, seen->name);
    lua_setfield(state, -2, "name");
    lua_pushboolean(state, seen->kind == SWV_KIND_JIT);
    lua_setfield(state, -2, "compiled");
    lua_pushboolean(state, (seen->flags & SWV_FRAME_INLINED) != 0);
    lua_setfield(state, -2, "inlined");
    return 1;
}

static int look(lua_State *state)
{
    (void)state;
    capture();
    return 0;
}

/* For LuaJIT's FFI, by which a trace can call C. */
static int look_from_trace(void)
{
    capture();
    return 1;
}

/* Returns the name of the C function that is called. */
static int own_name(lua_State *state)
{
    const swv_frame *frame = capture_here().known;
    lua_pushstring(state, frame ? frame->name : NULL);
    return 1;
}

/* As binding libraries do, it gives each function the same code and an upvalue. */
static int bind(lua_State *state)
{
    lua_pushinteger(state, 1);
    lua_pushcclosure(state, own_name, 1);
    return 1;
}

struct stepping {
    lua_State *state;
    swv_frame watched;
    int same, other;
};

static void call_first_argument(void *user)
{
    lua_call(((struct stepping *)user)->state, 0, 0);
}

static void compare_step(ucontext_t *context, void *user)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    struct stepping *stepping = user;
    const swv_stack *stack;
    if (swv_capture(context, NULL, buffer, sizeof buffer, &stack) <= 0)
        return;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        if (frame->instance == stepping->watched.instance)
            ++*(frame->definition == stepping->watched.definition ? &stepping->same
                                                                  : &stepping->other);
}

/*
 * Calls its argument, and captures at every instruction. Returns how often the function that last
 * looked had the definition that it had then, and how often another.
 */
static int step(lua_State *state)
{
    struct stepping stepping = {.state = state, .watched = *seen};
    single_step(call_first_argument, compare_step, &stepping);
    lua_pushinteger(state, stepping.same);
    lua_pushinteger(state, stepping.other);
    return 2;
}

#define ARENA_SIZE ((size_t)2 << 20)

/* A heap that is emptied for each state, so that states which do alike get the same addresses. */
static struct {
    char *bytes;
    size_t used;
} arena;

static void *allocate(void *user, void *block, size_t old_size, size_t size)
{
    (void)user;
    if (!size || size > ARENA_SIZE - arena.used)
        return NULL;
    void *fresh = arena.bytes + arena.used;
    arena.used += (size + 15) & ~(size_t)15;
    return block ? memcpy(fresh, block, old_size < size ? old_size : size) : fresh;
}

static lua_State *prepare(lua_State *state);

/* Runs a text with the other arguments, all strings, in a new state. Returns its string. */
static int elsewhere(lua_State *state)
{
    arena.bytes = arena.bytes ? arena.bytes : map_heap(ARENA_SIZE);
    arena.used = 0;
    lua_State *other = prepare(new_state_with(allocate));
    lua_gc(other, LUA_GCSTOP, 0);
    assert_int_equal(luaL_loadstring(other, lua_tostring(state, 1)), 0);
    for (int i = 2; i <= lua_gettop(state); i++) {
        size_t length;
        const char *text = lua_tolstring(state, i, &length);
        lua_pushlstring(other, text, length);
    }
    if (lua_pcall(other, lua_gettop(state) - 1, 1, 0))
        fail_msg("%s", lua_tostring(other, -1));
    lua_pushstring(state, lua_tostring(other, -1));
    lua_close(other);
    return 1;
}

static lua_State *prepare(lua_State *state)
{
    luaL_openlibs(state);
    lua_register(state, "look", look);
    lua_register(state, "last", last);
    lua_register(state, "bind", bind);
    lua_register(state, "step", step);
    lua_register(state, "elsewhere", elsewhere);
    lua_pushlightuserdata(state, (void *)look_from_trace);
    lua_setglobal(state, "LOOK_FROM_TRACE");
    return state;
}

static lua_State *call_case(const char *name)
{
    lua_State *state = prepare(luaL_newstate());
    if (luaL_dofile(state, SOURCE_DIR "/tests/hosts/lua/identity.lua"))
        fail_msg("%s", lua_tostring(state, -1));
    lua_getfield(state, -1, name);
    if (lua_pcall(state, 0, 1, 0))
        fail_msg("%s", lua_tostring(state, -1));
    return state;
}

/* The test's state is the name of a function in identity.lua. */
static void run_case(void **name)
{
    lua_close(call_case(*name));
}

#ifdef LUA_JITLIBNAME
static void is_equal_while_bytecode_is_patched(void **unused)
{
    (void)unused;
    if (SANITIZED)
        skip_because("the sanitizer's own code would be stepped through, and is not reentrant");
    lua_close(call_case("is_equal_while_bytecode_is_patched"));
}
#endif

static const char *own_path;

/* The other process has other addresses, and other seeds for its strings' hashes. */
static void agrees_with_another_process(void **unused)
{
    (void)unused;
    if (EMULATED)
        skip_because("the kernel cannot start a program of the emulated processor");
    lua_State *state = call_case("some_definitions");
    pid_t child = fork();
    if (!child) {
        execl(own_path, own_path, lua_tostring(state, -1), NULL);
        _exit(127);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    lua_close(state);
}

static int attach(void **unused)
{
    (void)unused;
    return swv_lua_attach(NULL) != 1;
}

static int compare_definitions(const char *expected)
{
    assert_int_equal(attach(NULL), 0);
    lua_State *state = call_case("some_definitions");
    assert_string_equal(lua_tostring(state, -1), expected);
    lua_close(state);
    return 0;
}

#define CASE(name)                            \
    {                                         \
#name, run_case, NULL, NULL, (char[]) \
        {                                     \
#name                             \
        }                                     \
    }

int main(int count, char **arguments)
{
    if (count == 2)
        return compare_definitions(arguments[1]);
    own_path = arguments[0];
    const struct CMUnitTest tests[] = {
        CASE(tells_bodies_apart),
        CASE(tells_chunks_apart),
        CASE(tells_huge_functions_apart),
        CASE(tells_stripped_twins_apart_by_instance),
        CASE(needs_no_instance_where_a_text_rules_out_twins),
        CASE(is_equal_when_loaded_again),
        CASE(is_not_misled_by_reused_addresses),
        CASE(gives_no_name_of_a_freed_function),
        CASE(gives_no_name_that_a_function_has_lost),
        CASE(finds_a_variable_again_after_a_failure),
        CASE(names_closures_of_one_definition_apart),
        CASE(names_stripped_functions_by_nearby_tables),
        cmocka_unit_test(agrees_with_another_process),
#ifdef LUA_JITLIBNAME
        CASE(is_equal_however_bytecode_is_patched),
        cmocka_unit_test(is_equal_while_bytecode_is_patched),
        CASE(is_equal_in_every_tier),
#endif
    };
    return cmocka_run_group_tests(tests, attach, NULL);
}
