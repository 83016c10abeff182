/*
 * Runs the programs that family.lua makes, and judges samples by what is known of them. The tests
 * and the benchmark share it.
 */
#ifndef SWV_TESTS_HOSTS_LUA_JIT_FAMILY_H
#define SWV_TESTS_HOSTS_LUA_JIT_FAMILY_H

#include <lua.h>
#include <stdbool.h>
#include <ucontext.h>

#define FAMILY_MAX_LINES 128

struct program {
    lua_State *state;
    int seed, size;
    int kind_count; /* seeds that differ by this have the same kind of hot statement */
    char kind[32];
    bool calls_lua;          /* the loop calls a Lua function, which can be inlined */
    int hot_line, call_line; /* they are equal unless the hot statement is in a helper */
    int callee_line;         /* where it calls C or allocates: its own line, or a metamethod's */
    int helpers_first, run_line, loop_first, loop_last;
    int owners[FAMILY_MAX_LINES];
};

struct score {
    long samples; /* with a Lua frame, and not in the compiler */
    long within;  /* the whole span is within the loop, or within a function that it calls */
    long compiled, marked;
    long stamps; /* at a machine instruction whose line is known */
    long hot;    /* in a trace, and known to be running the hot statement */
    long hot_within;
    long hot_held;             /* of those, the ones whose innermost span holds that statement */
    long hot_alone, hot_lines; /* how many of these spans are of one line, and all their lines */
    long untrue;               /* an unmarked frame has the wrong function or span */
};

/* Makes a program whose loop has `size` rounds, and runs it until it is compiled. Exits on error.
 */
void family_open(struct program *program, int seed, int size, bool compile);
void family_run(struct program *program);

/* Captures a stack and counts it; prints the first that is untrue. Signal-safe. */
void family_judge(const struct program *program, const ucontext_t *context, struct score *score);

void family_add(struct score *total, const struct score *score);

#endif
