/* Finding direct jumps in code. */
#ifndef SWV_NATIVE_AARCH64_JUMPS_H
#define SWV_NATIVE_AARCH64_JUMPS_H

#include "native/aarch64/instructions.h"

#define JUMP_ALIGNMENT 4
#define JUMP_MAX_SIZE 4

/* Where this instruction leads if it is a `b`, the one jump that leaves a section; else 0. */
static inline uintptr_t swvi_jump_target(const uint8_t *code)
{
    uint32_t word;
    memcpy(&word, code, sizeof word);
    return is_direct_jump(word) ? (uintptr_t)code + (uintptr_t)((int32_t)(word << 6) >> 4) : 0;
}

#endif
