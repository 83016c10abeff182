/* The interpreter's native frame on x86-64, and the other facts that portable code needs. */
#ifndef SWV_HOSTS_LUA_JIT_X86_64_CFRAME_H
#define SWV_HOSTS_LUA_JIT_X86_64_CFRAME_H

#include <stackweave/common.h>

/* The lowest bytes of a C frame. */
struct lj_cframe {
    uintptr_t unused1;
    int32_t results; /* negative if the entry runs only C code, and so has no Lua frames */
    int32_t unused2;
    uintptr_t thread, pc, previous;
};

#define LJ_CFRAME_SIZE 80
#define LJ_STATE_REG SWV_REG_R14 /* stays at a fixed distance from the global state */
#define LJ_CODE_UNIT 1U          /* the bytes in which a snapshot counts its place in the code */

/* Where a call goes, or 0 if it is not direct. `code` is the eight bytes that end with it. */
static inline uintptr_t lj_call_target(uint64_t code, uintptr_t return_address)
{
    return (uint8_t)(code >> 24) == 0xe8 ? return_address + (uintptr_t)(int32_t)(code >> 32) : 0;
}

#endif
