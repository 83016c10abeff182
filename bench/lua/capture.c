/* A woven capture of 36 native and 10 Lua frames, against unw_step and luaL_traceback. */
#include <stdio.h>
#include <stdlib.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/lua.h>

#include "bench/lua/methods.h"

#define ROUNDS 21

/* With `...` true, other objects come between the functions, as in a program that has run. */
static const char script[] =
    "local scatter, kept = ..., {}\n"
    "local function define(text, callee)\n"
    "  for i = 1, scatter and 300 or 0 do kept[#kept + 1] = {i, tostring(#kept)} end\n"
    "  return load('local callee = ... return function() ' .. text .. ' end', '@app.lua')(callee)\n"
    "end\n"
    "local f = define('callee()', measure)\n"
    "for _, text in ipairs{'callee()', 'string.gsub(\"a\", \"a\", callee)', 'callee()',\n"
    "    'table.sort({1, 2}, callee)', 'callee()', 'coroutine.wrap(callee)()', 'callee()',\n"
    "    'pcall(callee)'} do\n"
    "  f = define(text, f)\n"
    "end\n"
    "f()\n";

static const char *reads, *heap;

static void capture_native(void)
{
    swv_capture_options options = {.size = sizeof options, .flags = SWV_CAPTURE_NATIVE_ONLY};
    swv_capture(NULL, &options, buffer, sizeof buffer, &stack);
}

static int measure(lua_State *state)
{
    running = state;
    double woven[ROUNDS], native[ROUNDS], stepped[ROUNDS], traced[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        woven[round] = time_us(weave, 1000);
        native[round] = time_us(capture_native, 1000);
        stepped[round] = time_us(step, 100);
        traced[round] = time_us(trace_back, 100);
    }
    weave();
    uint64_t calls = system_calls();
    weave();
    calls = system_calls() - calls;
    int physical = 0, interpreted = 0;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        physical += (frame->flags & SWV_FRAME_PHYSICAL) != 0;
        interpreted += frame->kind == SWV_KIND_INTERPRETED;
    }
    double ours = median(woven, ROUNDS), theirs = median(stepped, ROUNDS);
    printf("| %s | %s | %d + %d | %.2f | %d | %.2f | %.1f | %.1f | %.3f |\n", reads, heap, physical,
           interpreted, ours, (int)calls, median(native, ROUNDS), median(traced, ROUNDS), theirs,
           ours / theirs);
    return 0;
}

static void measure_heap(bool scatter)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_register(state, "measure", measure);
    heap = scatter ? "scattered" : "fresh";
    int failed = luaL_loadbuffer(state, script, sizeof script - 1, "@main.lua");
    lua_pushboolean(state, scatter);
    if (failed || lua_pcall(state, 1, 0, 0)) {
        fprintf(stderr, "the script failed: %s\n", lua_tostring(state, -1 - !!failed));
        exit(1);
    }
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
    puts("| Fault recovery | Heap | Native + Lua frames | Woven, µs | Its system calls | Native "
         "only, µs | "
         "`luaL_traceback`, µs | `unw_step`, µs | Woven / `unw_step` "
         "|\n|---|---|---|---|---|---|---|---|---|");
    for (int row = 0; row < 4; row++) {
        if (row == 2 && turn_recovery_on() < 0) {
            fputs("fault recovery cannot be turned on\n", stderr);
            return 1;
        }
        reads = row < 2 ? "off" : "on";
        measure_heap(row % 2);
    }
    return 0;
}
