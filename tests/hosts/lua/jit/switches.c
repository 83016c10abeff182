/*
 * A module for switches.lua, which judges every instruction while Tarantool switches fibers. The
 * stack pointer tells which fiber is running.
 */
#include <lauxlib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/lua.h>

#include "base/arch.h"
#include "tests/support/step.h"

#define MAX_FIBERS 8
#define NO_FIBER (-1)
#define STACK_REACH 65536 /* far more than a fiber uses, and far less than it has */

__attribute__((visibility("default"))) int luaopen_switches(lua_State *state);

static uintptr_t stacks[MAX_FIBERS]; /* an address in each */
static long steps, switches, marked, wrong;

/* Says that the calling fiber has this number, and runs only the chunk of that name. */
static int claim(lua_State *state)
{
    stacks[luaL_checkinteger(state, 1) % MAX_FIBERS] = (uintptr_t)__builtin_frame_address(0);
    return 0;
}

static int fiber_at(uintptr_t sp)
{
    for (int number = 0; number < MAX_FIBERS; number++)
        if (stacks[number] && sp - stacks[number] + STACK_REACH < (uintptr_t)2 * STACK_REACH)
            return number;
    return NO_FIBER;
}

static void judge(ucontext_t *context, void *user)
{
    static char buffer[SWV_CAPTURE_BYTES(128)];
    static int previous = NO_FIBER;
    (void)user;
    int running = fiber_at(*swvi_context_reg(context, ARCH_SP)), own = 0, foreign = 0;
    steps++;
    switches += running != previous;
    previous = running;

    const swv_stack *stack;
    if (swv_capture(context, NULL, buffer, sizeof buffer, &stack) < 0) {
        wrong++;
        return;
    }
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        if (frame->source && strlen(frame->source) == 1)
            ++*(frame->source[0] - '0' == running ? &own : &foreign);
    }
    bool is_whole = stack->end == SWV_END_ROOT && !(stack->flags & SWV_STACK_VM_LOST);
    marked += !is_whole;
    if ((foreign || (is_whole && running != NO_FIBER && !own)) && wrong++ < 3)
        swv_stack_print(stack, STDERR_FILENO);
}

static void call_top(void *state)
{
    lua_call(state, 0, 0);
}

/* Calls its argument. Returns the counts of steps, switches, marked stacks and wrong ones. */
static int step(lua_State *state)
{
    single_step(call_top, judge, state);
    lua_pushinteger(state, steps);
    lua_pushinteger(state, switches);
    lua_pushinteger(state, marked);
    lua_pushinteger(state, wrong);
    return 4;
}

int luaopen_switches(lua_State *state)
{
    swv_lua_status status = {.size = sizeof status};
    if (swv_lua_attach(&status) < 1)
        return luaL_error(state, "%s", status.reason);
    lua_pushcfunction(state, claim);
    lua_pushcfunction(state, step);
    return 2;
}
