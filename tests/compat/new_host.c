/*
 * Holds today's core, and prints a stack through Lua. Preload the core of release 1.0 to have that
 * one make the capture, with frames that lack today's fields.
 */
#include <lauxlib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/capture.h>
#include <stackweave/lua.h>

static int print_stack(lua_State *lua)
{
    (void)lua;
    static char buffer[SWV_CAPTURE_BYTES(64)];
    memset(buffer, 0xff, sizeof buffer);
    const swv_stack *stack;
    if (swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) <= 0)
        _exit(1);
    swv_stack_print(stack, STDOUT_FILENO);
    int definitions = 0;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        definitions += frame->definition != 0;
    printf("definitions: %d\n", definitions);
    return 0;
}

int main(void)
{
    static const char script[] = "local function inner()\n"
                                 "  print_stack()\n"
                                 "end\n"
                                 "inner()\n";
    if (swv_lua_attach(NULL) != 1)
        return 2;
    lua_State *lua = luaL_newstate();
    lua_register(lua, "print_stack", print_stack);
    int status =
        luaL_loadbuffer(lua, script, sizeof script - 1, "=script") || lua_pcall(lua, 0, 0, 0);
    lua_close(lua);
    return status;
}
