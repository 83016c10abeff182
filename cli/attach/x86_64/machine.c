#include "cli/attach/machine.h"

#include <ucontext.h>

#define USER_CODE_SEGMENT 0x33

uintptr_t swvi_jump_target(const uint8_t *code, size_t size, uintptr_t address)
{
    if (size >= 2 && code[0] == 0xeb)
        return address + 2 + (uintptr_t)(int8_t)code[1];
    bool is_conditional = size >= 2 && code[0] == 0x0f && (code[1] & 0xf0) == 0x80;
    size_t opcode_size = is_conditional ? 2 : 1;
    int32_t distance;
    if (size < opcode_size + sizeof distance || (!is_conditional && code[0] != 0xe9))
        return 0;
    memcpy(&distance, code + opcode_size, sizeof distance);
    return address + opcode_size + sizeof distance + (uintptr_t)(intptr_t)distance;
}

/* An indirect call is 0xff and a byte with 2 in its middle field, and has 2 to 7 bytes. */
bool swvi_follows_call(const struct swvi_space *space, uintptr_t address)
{
    uint8_t code[7];
    if (!swvi_space_read(space, address - sizeof code, code, sizeof code))
        return false;
    for (size_t at = 0; at + 1 < sizeof code; at++)
        if (code[at] == 0xff && (code[at + 1] >> 3 & 7) == 2)
            return true;
    return code[sizeof code - 5] == 0xe8;
}

bool swvi_is_signal_return(const struct swvi_space *space, uintptr_t address)
{
    /* mov $15 to rax, or to eax; and syscall */
    static const uint8_t wide[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
    static const uint8_t narrow[] = {0xb8, 15, 0, 0, 0, 0x0f, 0x05};
    uint8_t code[sizeof wide];
    return swvi_space_read(space, address, code, sizeof code) &&
           (memcmp(code, wide, sizeof wide) == 0 || memcmp(code, narrow, sizeof narrow) == 0);
}

bool swvi_is_signal_frame(const struct swvi_space *space, uintptr_t slot)
{
    uint16_t segment;
    uintptr_t at = slot + sizeof slot + offsetof(ucontext_t, uc_mcontext.gregs[REG_CSGSFS]);
    return swvi_space_read(space, at, &segment, sizeof segment) && segment == USER_CODE_SEGMENT;
}
