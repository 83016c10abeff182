/* How LuaJIT's interpreter uses aarch64's registers, and what the spans of its code hold. */
#ifndef SWV_HOSTS_LUA_JIT_AARCH64_CODE_H
#define SWV_HOSTS_LUA_JIT_AARCH64_CODE_H

#include "hosts/lua/jit/machine.h"

#define WORD ((uintptr_t)4) /* the size of a machine instruction */

enum {
    X_BASE = 19,
    X_PC = 21,
    X_INSTRUCTION = 16, /* the bytecode that was last fetched */
    X_OLD_BASE = 17     /* the caller's base, while a call is being made */
};

/*
 * In a PARTIAL span, `cfa_offset` is the distance from sp, and no register has changed yet. This
 * value says instead that x29 points to the frame record, and that no other register has changed.
 */
#define RECORD_SIZE 16

/*
 * In a CALLING or a LINKED span, `cfa_offset` is the number of the register that holds the base.
 * With this flag, the register points two slots lower, at the frame's function.
 */
#define AT_FUNCTION 0x80

/* In a BUILTIN span, a `cfa_offset` other than 0 is the id of the function that is running. */

#define FFI_CALL_PUSH 0xa9be4ff4U /* stp x20, x19, [sp, #-32]! */
#define RET 0xd65f03c0U

static inline bool is_branch(uint32_t word)
{
    return word >> 26 == 0x05; /* b */
}

/* Builds with branch protection put one of these at every target of an indirect jump. */
static inline bool is_bti(uint32_t word)
{
    return (word & 0xffffff3f) == 0xd503241f;
}

/* For a load or a store with an unsigned offset: the instruction without it, and the offset. */
static inline uint32_t without_offset(uint32_t word)
{
    return word & 0xffc003ff;
}

static inline uint32_t offset_in(uint32_t word)
{
    return (word >> 10 & 0xfff) << (word >> 30);
}

#endif
