/* The ways to take a stack that the benchmarks of both Luas compare, and how they are timed. */
#ifndef SWV_BENCH_LUA_METHODS_H
#define SWV_BENCH_LUA_METHODS_H

#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <signal.h>

#include <lauxlib.h>

#include <stackweave/capture.h>
#include <stackweave/faults.h>

#include "bench/timing.h"

static char buffer[SWV_CAPTURE_BYTES(128)];
static const swv_stack *stack;
static lua_State *running;

static void weave(void)
{
    swv_capture(NULL, NULL, buffer, sizeof buffer, &stack);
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

static void trace_back(void)
{
    luaL_traceback(running, running, NULL, 0);
    lua_pop(running, 1);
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

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (!swv_fault_recover(number, info, context))
        signal(number, SIG_DFL);
}

/*
 * Captures cost the same after swv_fault_recovery_install. But its hooks would slow unw_step, which
 * changes the signal mask at each frame, and so flatter the ratio.
 */
static int turn_recovery_on(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    return swv_fault_recovery_declare();
}

#endif
