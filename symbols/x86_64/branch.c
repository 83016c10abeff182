#include "symbols/branch.h"

#include <elf.h>
#include <string.h>

const uint64_t swvi_entry_cfa_offset = 8;

bool swvi_branch_decode(const uint8_t *code, size_t size, uint64_t address, struct branch *branch)
{
    if (size < 2)
        return false;
    if (code[0] == 0xeb || (code[0] & 0xf0) == 0x70) { /* jmp, jcc rel8 */
        *branch = (struct branch){address + 2 + (uint64_t)(int8_t)code[1], 2, .is_short = true};
        return true;
    }
    if (code[0] == 0xe8 || code[0] == 0xe9) /* call, jmp rel32 */
        *branch = (struct branch){.size = 5, .is_call = code[0] == 0xe8};
    else if (code[0] == 0x0f && (code[1] & 0xf0) == 0x80) /* jcc rel32 */
        *branch = (struct branch){.size = 6};
    else if (code[0] == 0xff && (code[1] == 0x15 || code[1] == 0x25)) /* call, jmp *rel32(%rip) */
        *branch = (struct branch){.size = 6, .is_call = code[1] == 0x15, .through_slot = true};
    else
        return false;
    if (size < branch->size)
        return false;
    int32_t distance;
    memcpy(&distance, code + branch->size - 4, 4);
    branch->target = address + branch->size + (uint64_t)distance;
    return true;
}

size_t swvi_branch_find(const uint8_t *code, size_t at, size_t size, uint64_t address,
                        struct branch *branch)
{
    for (; at + 1 < size; at++) {
        bool is_long =
            ((code[at] & 0xfe) == 0xe8) | ((code[at] == 0x0f) & (code[at + 1] >> 4 == 8));
        if (is_long && swvi_branch_decode(code + at, size - at, address + at, branch))
            return at;
    }
    return size;
}

size_t swvi_stub_decode(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot)
{
    if (size < 8)
        return 0;
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
    at += code[at] == 0xf2;                                       /* bnd */
    if (size >= 16 && code[at] == 0x41 && code[at + 1] == 0xbb)
        at += 6; /* mold's entries first put their index in r11 */
    struct branch jump;
    if (!swvi_branch_decode(code + at, size - at, address + at, &jump) || !jump.through_slot ||
        jump.is_call)
        return 0;
    *slot = jump.target;
    /* A lazily bound stub goes on with a push. Other stubs are padded to eight bytes. */
    return at > 1 || code[at + jump.size] == 0x68 ? 16 : 8;
}

enum slot_kind swvi_slot_kind(uint32_t relocation_type)
{
    if (relocation_type == R_X86_64_JUMP_SLOT || relocation_type == R_X86_64_GLOB_DAT)
        return SLOT_SYMBOL;
    return relocation_type == R_X86_64_IRELATIVE ? SLOT_IFUNC : SLOT_OTHER;
}
