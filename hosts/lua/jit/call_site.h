/*
 * Names a function by the bytecode that loaded it for the call. LuaJIT keeps no record of tail
 * calls, so the function that was loaded may since have been replaced by another. The name is
 * therefore true only if that variable or field holds the function that is running. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_CALL_SITE_H
#define SWV_HOSTS_LUA_JIT_CALL_SITE_H

#include "hosts/lua/jit/chain.h"
#include "hosts/lua/name.h"

#define LJ_MAX_FIELDS 4 /* in a.b.c.d.e() */

/* How a caller gets a function: from a variable, and then through some fields. */
struct lj_load {
    struct lj_instruction {
        uint8_t opcode, a, c, b;
    } variable;                  /* the instruction that reads it; all 0 if there is none */
    uint8_t keys[LJ_MAX_FIELDS]; /* numbers of constants, from the function's own field back */
    uint8_t key_count;
    uint8_t slot; /* that gets the function */
};

/*
 * Finds how a caller got the function that it is calling. Returns the name of that variable or
 * field, which may lie in `text`; or NULL.
 */
const char *swvi_lj_find_load(const struct lj_reader *reader, const struct lj_frame *caller,
                              struct lj_load *load, struct swvi_name *text);

/*
 * What that variable or field holds now, or 0 if it is not known. Where a trace is running in the
 * caller's own frame, its slots may hold anything, and `is_running` must say so.
 */
uint64_t swvi_lj_loaded_value(const struct lj_reader *reader, const struct lj_frame *caller,
                              const struct lj_load *load, bool is_running);

/* The string that names the field or global from which the call at caller->pc loads; or 0. */
uintptr_t swvi_lj_called_key(const struct lj_reader *reader, const struct lj_frame *caller);

/* What the variable or field holds now from which a trace's call at caller->pc fills a slot. */
uint64_t swvi_lj_callee(const struct lj_reader *reader, const struct lj_frame *caller,
                        unsigned slot);

#endif
