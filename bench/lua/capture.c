/* A woven capture of about 40 native and 10 Lua frames, against a unw_step loop on that stack. */
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <stdio.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include <stackweave/lua.h>

#include "bench/timing.h"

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

static char buffer[SWV_CAPTURE_BYTES(128)];
static const swv_stack *stack;
static const char *heap;

static void weave(void)
{
    swv_capture(NULL, NULL, buffer, sizeof buffer, &stack);
}

static void capture_native(void)
{
    swv_capture_options options = {.size = sizeof options, .flags = SWV_CAPTURE_NATIVE_ONLY};
    swv_capture(NULL, &options, buffer, sizeof buffer, &stack);
}

static void step(void)
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_word_t pc;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    while (unw_step(&cursor) > 0)
        unw_get_reg(&cursor, UNW_REG_IP, &pc);
}

static uint64_t system_calls(void)
{
    swv_counters counters = {.size = sizeof counters};
    swv_counters_get(&counters);
    return counters.system_calls;
}

static inline __attribute__((always_inline)) double time_us(void (*method)(void), int repeats)
{
    double start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < repeats; i++)
        method();
    return (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / repeats / 1000;
}

static int measure(lua_State *state)
{
    (void)state;
    double woven[ROUNDS], native[ROUNDS], stepped[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        woven[round] = time_us(weave, 1000);
        native[round] = time_us(capture_native, 1000);
        stepped[round] = time_us(step, 100);
    }
    uint64_t calls = system_calls();
    weave();
    calls = system_calls() - calls;
    int physical = 0, interpreted = 0;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        physical += (frame->flags & SWV_FRAME_PHYSICAL) != 0;
        interpreted += frame->kind == SWV_KIND_INTERPRETED;
    }
    double ours = median(woven, ROUNDS), theirs = median(stepped, ROUNDS);
    printf("| %s | %d + %d | %.2f | %d | %.2f | %.1f | %.3f |\n", heap, physical, interpreted, ours,
           (int)calls, median(native, ROUNDS), theirs, ours / theirs);
    return 0;
}

int main(void)
{
    swv_lua_status status = {.size = sizeof status};
    if (swv_lua_attach(&status) < 0) {
        fprintf(stderr, "%s\n", status.reason);
        return 1;
    }
    swv_thread_attach();
    puts("| Heap | Native + Lua frames | Woven, µs | Its system calls | Native only, µs | "
         "`unw_step`, µs | Woven / `unw_step` |\n|---|---|---|---|---|---|---|");
    for (int scatter = 0; scatter < 2; scatter++) {
        lua_State *state = luaL_newstate();
        luaL_openlibs(state);
        lua_register(state, "measure", measure);
        heap = scatter ? "scattered" : "fresh";
        int failed = luaL_loadbuffer(state, script, sizeof script - 1, "@main.lua");
        lua_pushboolean(state, scatter);
        if (failed || lua_pcall(state, 1, 0, 0)) {
            fprintf(stderr, "the script failed: %s\n", lua_tostring(state, -1 - !!failed));
            return 1;
        }
        lua_close(state);
    }
    return 0;
}
