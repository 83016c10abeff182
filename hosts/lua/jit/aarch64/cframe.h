/* The interpreter's native frame on aarch64, and the other facts that portable code needs. */
#ifndef SWV_HOSTS_LUA_JIT_AARCH64_CFRAME_H
#define SWV_HOSTS_LUA_JIT_AARCH64_CFRAME_H

#include <stackweave/common.h>

/* The lowest bytes of a C frame. */
struct lj_cframe {
    uintptr_t previous, pc, thread, unused1[2];
    int32_t results; /* negative if the entry runs only C code, and so has no Lua frames */
    int32_t unused2;
};

#define LJ_CFRAME_SIZE 208
#define LJ_STATE_REG SWV_REG_DWARF(22) /* holds the global state */
#define LJ_CODE_UNIT 4U /* the bytes in which a snapshot counts its place in the code */

/* Where a call goes, or 0 if it is not direct. `code` is the eight bytes that end with it. */
static inline uintptr_t lj_call_target(uint64_t code, uintptr_t return_address)
{
    uint32_t call = (uint32_t)(code >> 32);
    int32_t distance = (int32_t)(call << 6) >> 4;
    return call >> 26 == 0x25 ? return_address - sizeof call + (uintptr_t)distance : 0;
}

#endif
