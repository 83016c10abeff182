/*
 * Names a function by the bytecode that loaded it for the call. LuaJIT keeps no record of tail
 * calls, so the function that was loaded may since have been replaced by another. The name is
 * therefore true only if that variable or field holds the function that is running. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_CALL_SITE_H
#define SWV_HOSTS_LUA_JIT_CALL_SITE_H

#include "hosts/lua/jit/chain.h"
#include "hosts/lua/name.h"

/* The instruction that filled a slot, and its index in the function. */
struct lj_load {
    uint32_t position;
    struct lj_instruction {
        uint8_t opcode, a, c, b;
    } instruction;
    bool from_table; /* it reads a field or a global */
};

/* Finds how a caller got the function that it is calling, and the variable's or field's name. */
bool swvi_lj_find_load(const struct lj_reader *reader, const struct lj_frame *caller,
                       struct lj_load *load, char name[SWVI_NAME_SIZE]);

/* What that variable or field holds now, or 0 if it is not known. */
uint64_t swvi_lj_loaded_value(const struct lj_reader *reader, const struct lj_frame *caller,
                              struct lj_load load);

/* What the variable or field holds now from which the call at caller->pc took its function. */
uint64_t swvi_lj_callee(const struct lj_reader *reader, const struct lj_frame *caller,
                        unsigned slot);

#endif
