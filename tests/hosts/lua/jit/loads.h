/* Runs loads.lua, and judges stacks by its text. The tests and the benchmark share it. */
#ifndef SWV_TESTS_HOSTS_LUA_JIT_LOADS_H
#define SWV_TESTS_HOSTS_LUA_JIT_LOADS_H

#include <lua.h>

#include <stackweave/capture.h>

#define LOAD_COUNT 10
extern const char *const load_names[LOAD_COUNT];

struct tally {
    const char *load;
    long samples, wanted;
    long rooted, switching, impossible; /* switching: an error is landing in its handler */
    long lost, trimmed, no_line;        /* marked as such */
    long with_lua, compiled, inlined;
    long activities[SWV_ACTIVITY_COMPILER + 1];
};

/* Attaches the VM and reads loads.lua. Exits on an error, as do the rest. */
void loads_prepare(void);

lua_State *loads_open(int seed);
void loads_run(lua_State *L, const char *load, int rounds);

/* Captures a stack and counts it; prints the first few that are bad. Signal-safe. */
void loads_judge(const void *ucontext, struct tally *tally);

/* Runs tally->load on this thread, sampled at 10 kHz, until it has this many samples. */
void loads_sample(struct tally *tally, int seed, long samples);

#endif
