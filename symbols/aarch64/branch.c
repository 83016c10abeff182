#include "symbols/branch.h"

#include <elf.h>
#include <string.h>

#define BTI_C 0xd503245fU
#define AUTIA1716 0xd503219fU

const uint64_t swvi_entry_cfa_offset = 0;

static uint64_t signed_field(uint32_t word, unsigned lowest, unsigned bits)
{
    uint64_t sign = (uint64_t)1 << (bits - 1);
    return (((word >> lowest) & (2 * sign - 1)) ^ sign) - sign;
}

bool swvi_branch_decode(const uint8_t *code, size_t size, uint64_t address, struct branch *branch)
{
    uint32_t word;
    if (size < 4 || address % 4)
        return false;
    memcpy(&word, code, 4);
    if ((word & 0x7c000000) != 0x14000000) /* b, bl */
        return false;
    *branch = (struct branch){address + 4 * signed_field(word, 0, 26), 4, .is_call = word >> 31};
    return true;
}

size_t swvi_branch_find(const uint8_t *code, size_t at, size_t size, uint64_t address,
                        struct branch *branch)
{
    while (at < size && !swvi_branch_decode(code + at, size - at, address + at, branch))
        at++;
    return at;
}

size_t swvi_stub_decode(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot)
{
    uint32_t words[5] = {0};
    memcpy(words, code, size < sizeof words ? size : sizeof words);
    size_t at = words[0] == BTI_C;
    uint32_t adrp = words[at], ldr = words[at + 1];
    /* adrp x16, page; ldr x17, [x16, offset] */
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = signed_field(adrp, 5, 19) << 2 | (adrp >> 29 & 3);
    *slot = ((address + 4 * at) & ~(uint64_t)0xfff) + (pages << 12) + 8 * (ldr >> 10 & 0xfff);
    return at || words[3] == AUTIA1716 ? 24 : 16;
}

enum slot_kind swvi_slot_kind(uint32_t relocation_type)
{
    if (relocation_type == R_AARCH64_JUMP_SLOT || relocation_type == R_AARCH64_GLOB_DAT)
        return SLOT_SYMBOL;
    return relocation_type == R_AARCH64_IRELATIVE ? SLOT_IFUNC : SLOT_OTHER;
}
