#include "hosts/lua/recognise.h"

#include <stdio.h>

static bool compiles_a_label(const struct swvi_binary *binary)
{
    void *(*new_state)(void) = (void *(*)(void))swvi_binary_find(binary, "luaL_newstate");
    int (*load)(void *, const char *) =
        (int (*)(void *, const char *))swvi_binary_find(binary, "luaL_loadstring");
    void (*close_state)(void *) = (void (*)(void *))swvi_binary_find(binary, "lua_close");
    void *state = new_state && load && close_state ? new_state() : NULL;
    if (!state)
        return false;
    bool compiles = load(state, "::label::") == 0;
    close_state(state);
    return compiles;
}

/*
 * A program with hidden symbols gives us only Lua 5.1's API. Of the two VMs that have that API,
 * LuaJIT is the one whose language has labels.
 */
static bool has_jit(const struct swvi_binary *binary)
{
    return swvi_binary_find(binary, "luaJIT_setmode") ||
           (binary->runnable && swvi_binary_find(binary, "lua_cpcall") && compiles_a_label(binary));
}

bool swvi_is_puc_lua(const struct swvi_binary *binary)
{
    return swvi_binary_find(binary, LUA_LANDMARK) && !has_jit(binary);
}

bool swvi_is_luajit(const struct swvi_binary *binary)
{
    return swvi_binary_find(binary, LUA_LANDMARK) && has_jit(binary);
}

/*
 * The text is given with a "$" in place of its NUL. Otherwise every program that holds this library
 * would hold the text, and be suspected. It is volatile so that the compiler makes no such copy.
 */
static bool has_text(const struct swvi_binary *binary, const char *volatile given)
{
    char text[64];
    int length = snprintf(text, sizeof text, "%s", given);
    text[length - 1] = '\0';
    return swvi_binary_has_constant(binary, text, (size_t)length);
}

/* These are errors of the VM's core, which no linker can leave out. */
const char *swvi_suspect_lua(const struct swvi_binary *binary)
{
    if (!has_text(binary, "attempt to compare two %s values$"))
        return NULL;
    return has_text(binary, "bad light userdata pointer$") ? "LuaJIT" : "Lua";
}
