/*
 * What a trace uses. Its constants hold every function that it calls and every string that its
 * bytecode names, so they say which calls were inlined and which bytecode was never recorded.
 * Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_USES_H
#define SWV_HOSTS_LUA_JIT_USES_H

#include "hosts/lua/jit/route.h"
#include "hosts/lua/jit/stretch.h"

struct lj_uses {
    uint64_t filter[64];              /* a Bloom filter of objects, and of functions' code */
    bool inlines, inlines_metamethod; /* any Lua function, other than the one that it runs in */
    bool has_c_operator;              /* on a C object, whose metamethod may make another */
    struct lj_methods methods;        /* read only if it inlines */
};

/* `own` is the code of the function that the trace runs in. */
void swvi_lj_read_uses(const struct lj_reader *reader, const struct lj_trace *trace, uintptr_t own,
                       struct lj_uses *uses);

/* Turns each instruction that the trace cannot have recorded into a BC_FNEW, which none can. */
void swvi_lj_close_unused(const struct lj_reader *reader, const struct lj_uses *uses,
                          const struct lj_function *function, struct lj_listing *listing);

/* Finds the one function that the trace loads by this string and calls, if there is one. */
bool swvi_lj_find_method(const struct lj_reader *reader, const struct lj_uses *uses, uintptr_t key,
                         struct lj_function *callee);

enum lj_callee {
    LJ_CALLEE_UNKNOWN,
    LJ_CALLEE_UNUSED, /* the trace does not make this call */
    LJ_CALLEE_LUA,
    LJ_CALLEE_PLAIN, /* a built-in function that is compiled to a few instructions */
    LJ_CALLEE_PCALL, /* or xpcall */
    LJ_CALLEE_NATIVE
};

/* Finds the function in a slot, as the call at frame->pc in the listing has it. */
enum lj_callee swvi_lj_find_callee(const struct lj_reader *reader, const struct lj_uses *uses,
                                   const struct lj_listing *listing, const struct lj_frame *frame,
                                   unsigned slot, struct lj_function *callee);

#endif
