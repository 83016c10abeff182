/* Finding direct jumps in code that has not been split into instructions. */
#ifndef SWV_NATIVE_X86_64_JUMPS_H
#define SWV_NATIVE_X86_64_JUMPS_H

#include <stdint.h>
#include <string.h>

#define JUMP_ALIGNMENT 1
#define JUMP_MAX_SIZE 6

/* Where these bytes lead if they are a long jump, conditional or not; else 0. */
static inline uintptr_t swvi_jump_target(const uint8_t *at)
{
    size_t opcode = at[0] == 0xe9 ? 1 : at[0] == 0x0f && at[1] >> 4 == 8 ? 2 : 0;
    int32_t distance;
    memcpy(&distance, at + opcode, sizeof distance);
    return opcode ? (uintptr_t)at + opcode + sizeof distance + (uintptr_t)distance : 0;
}

#endif
