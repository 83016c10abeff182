/* The names and sources on which every VM agrees. The cases are in names.lua. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/stackweave.h>

#include "tests/hosts/lua/here.h"

/* look() returns its own name, then the name and source of the Lua function that called it. */
static int look(lua_State *state)
{
    struct here here = capture_here();
    lua_pushstring(state, here.known ? here.known->name : NULL);
    lua_pushstring(state, here.lua ? here.lua->name : NULL);
    lua_pushstring(state, here.lua ? here.lua->source : NULL);
    return 3;
}

/* A C closure that no earlier search for a name has seen. */
static int new_look(lua_State *state)
{
    static lua_Integer made;
    lua_pushinteger(state, ++made);
    lua_pushcclosure(state, look, 1);
    return 1;
}

/* The test's state is the name of a function in names.lua. */
static void run_case(void **name)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_register(state, "new_look", new_look);
    if (luaL_dofile(state, SOURCE_DIR "/tests/hosts/lua/names.lua"))
        fail_msg("%s", lua_tostring(state, -1));
    lua_getfield(state, -1, *name);
    if (lua_pcall(state, 0, 0, 0))
        fail_msg("%s", lua_tostring(state, -1));
    lua_close(state);
}

static int attach(void **unused)
{
    (void)unused;
    return swv_lua_attach(NULL) != 1;
}

#define CASE(name)                            \
    {                                         \
#name, run_case, NULL, NULL, (char[]) \
        {                                     \
#name                             \
        }                                     \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(quotes_the_first_line_of_a_text),
        CASE(shows_no_bytecode_as_a_source),
        CASE(cuts_a_text_between_characters),
        CASE(cuts_a_long_label_between_characters),
        CASE(cuts_a_name_in_a_module_between_characters),
        CASE(cuts_a_name_at_a_call_between_characters),
        CASE(names_that_are_cut_stay_apart),
        CASE(keeps_a_long_module_name_whole),
        CASE(ranks_the_tables_that_hold_a_function),
        CASE(takes_the_shortest_name_in_a_module),
        CASE(searches_modules_for_a_chunk_with_no_file),
        CASE(lends_no_name_across_a_tail_call),
        CASE(lends_no_name_from_an_operand_that_was_skipped),
        CASE(takes_no_name_from_a_text_that_does_not_fit),
    };
    return cmocka_run_group_tests(tests, attach, NULL);
}
