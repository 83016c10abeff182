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

#endif
