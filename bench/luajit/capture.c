/* A woven capture of LuaJIT, interpreted and in a trace, against unw_step and luaL_traceback. */
#include <stdio.h>
#include <stdlib.h>

#include <lauxlib.h>
#include <luajit.h>
#include <lualib.h>

#include <stackweave/lua.h>

#include "bench/lua/methods.h"

#define ROUNDS 21

/* LuaJIT needs fewer native frames than PUC Lua. These make up the 36 of that benchmark. */
#define HOST_FRAMES 20

/*
 * The peers cannot walk through a trace, so they are called from the interpreter, between runs of
 * the loop. Other objects come between the functions, as in a program that has run.
 */
static const char script[] =
    "local address, rounds, ours = ...\n"
    "local ours, kept = ours or require 'ffi'.cast('void (*)(int)', address), {}\n"
    "local function define(text, callee)\n"
    "  for i = 1, 300 do kept[#kept + 1] = {i, tostring(#kept)} end\n"
    "  return load('local callee = ... return function() ' .. text .. ' end', '@app.lua')(callee)\n"
    "end\n"
    "local M = {}\n"
    "function M.inlined(left)\n"
    "  kept[1] = left\n"
    "  ours(left)\n"
    "end\n"
    "local function f()\n"
    "  for _ = 1, rounds do\n"
    "    peers()\n"
    "    for left = 200, 0, -1 do M.inlined(left) end\n"
    "  end\n"
    "end\n"
    "for _, text in ipairs{'string.gsub(\"a\", \"a\", callee)', 'callee()',\n"
    "    'table.sort({1, 2}, callee)', 'callee()', 'coroutine.wrap(callee)()', 'callee()',\n"
    "    'pcall(callee)'} do\n"
    "  f = define(text, f)\n"
    "end\n"
    "f()\n";

static double woven[ROUNDS], stepped[ROUNDS], traced[ROUNDS];
static int rounds_done;
static uint64_t warm_calls;

static int time_peers(lua_State *state)
{
    running = state;
    stepped[rounds_done] = time_us(step, 100);
    traced[rounds_done] = time_us(trace_back, 100);
    return 0;
}

static void time_ours(int left)
{
    if (left)
        return;
    woven[rounds_done++] = time_us(weave, 1000);
    uint64_t before = system_calls();
    weave();
    warm_calls = system_calls() - before;
}

/* A trace would end at a call of this, and so calls time_ours through the FFI. */
static int time_ours_from_lua(lua_State *state)
{
    time_ours((int)lua_tointeger(state, 1));
    return 0;
}

static void print_row(const char *recovery, bool compile)
{
    int physical = 0, scripted = 0, inlined = 0;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        physical += (frame->flags & SWV_FRAME_PHYSICAL) != 0;
        inlined += (frame->flags & SWV_FRAME_INLINED) != 0;
        scripted += frame->source != NULL;
    }
    if (inlined != compile || stack->end != SWV_END_ROOT) {
        fputs("the stack is not the one that was meant\n", stderr);
        exit(1);
    }
    double ours = median(woven, ROUNDS), theirs = median(stepped, ROUNDS);
    printf("| %s | %s | %d + %d | %.2f | %d | %.1f | %.1f | %.3f |\n", recovery,
           compile ? "in a trace" : "interpreted", physical, scripted, ours, (int)warm_calls,
           median(traced, ROUNDS), theirs, ours / theirs);
}

/* Runs the script under more frames of the host's own. */
static __attribute__((noinline)) int run_under(lua_State *state, int frames)
{
    volatile int failed =
        frames ? run_under(state, frames - 1) : lua_pcall(state, lua_gettop(state) - 1, 0, 0);
    return failed;
}

static void measure(const char *recovery, bool compile, int host_frames)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_settop(state, 0);
    luaJIT_setmode(state, 0, LUAJIT_MODE_ENGINE | (compile ? LUAJIT_MODE_ON : LUAJIT_MODE_OFF));
    lua_register(state, "peers", time_peers);
    rounds_done = 0;
    int failed = luaL_loadbuffer(state, script, sizeof script - 1, "@main.lua");
    if (!failed) {
        lua_pushnumber(state, (double)(uintptr_t)time_ours);
        lua_pushinteger(state, ROUNDS);
        if (!compile)
            lua_pushcfunction(state, time_ours_from_lua);
        failed = run_under(state, host_frames);
    }
    if (failed) {
        fprintf(stderr, "the script failed: %s\n", lua_tostring(state, -1));
        exit(1);
    }
    print_row(recovery, compile);
    lua_close(state);
}

int main(void)
{
    swv_lua_status status = {.size = sizeof status};
    if (swv_lua_attach(&status) < 0) {
        fprintf(stderr, "%s\n", status.reason);
        return 1;
    }
    swv_thread_attach();
    puts("| Fault recovery | Code | Native + Lua frames | Woven, µs | Its system calls | "
         "`luaL_traceback`, µs | `unw_step`, µs | Woven / `unw_step` |\n"
         "|---|---|--:|--:|--:|--:|--:|--:|");
    measure("off", false, HOST_FRAMES);
    measure("off", true, HOST_FRAMES);
    if (turn_recovery_on() < 0) {
        fputs("fault recovery cannot be turned on\n", stderr);
        return 1;
    }
    measure("on", false, HOST_FRAMES);
    measure("on", true, HOST_FRAMES);
    measure("on", false, 0);
    measure("on", true, 0);
    return 0;
}
