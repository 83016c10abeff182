/* swv_walk_derive: a derived rule as a layout row. */
#include <errno.h>

#include "native/derive.h"

#define CONVENTIONS \
    (SWV_DERIVE_UNALIGNED | SWV_DERIVE_CALLEE_POPS | SWV_DERIVE_TAIL_JUMPS | SWV_DERIVE_RECORDS)

_Atomic bool swvi_decoder_loaded;

static uint16_t public_reg(unsigned reg)
{
    return reg == ARCH_SP ? SWV_REG_SP : reg == ARCH_FP ? SWV_REG_FP : SWV_REG_DWARF(reg);
}

/* Appends the location to the row, or returns false if a row cannot say it. */
static bool add_saved(swv_saved_reg **next, uint16_t reg, struct swvi_location location,
                      const swv_layout_row *row, intptr_t frame_size)
{
    bool under_sp = location.offset < -frame_size;
    if (location.where == SWVI_AT_REG && !row->flags && public_reg(location.reg) == row->cfa_reg)
        *(*next)++ = (swv_saved_reg){.reg = reg, .offset = location.offset - row->cfa_offset};
    else if (location.where == SWVI_AT_CFA && !under_sp)
        *(*next)++ = (swv_saved_reg){.reg = reg, .offset = location.offset};
    else if (location.where == SWVI_IS_REG && !location.offset)
        *(*next)++ = (swv_saved_reg){.reg = reg, .in_reg = public_reg(location.reg)};
    else
        return location.where == SWVI_SAME;
    return true;
}

int swvi_walk_derive(swv_walk *walk, uint32_t flags, swv_layout_row *row)
{
    struct swvi_derived derived;
    if (!walk->frame || !row || flags & ~(uint32_t)CONVENTIONS)
        return -EINVAL;
    if (!swvi_decoder_loaded)
        return -ENOSYS;
    if (!swvi_derive(walk->cursor, flags, &derived) || derived.basis < BASIS_ALIGNED)
        return -ENOENT;
    swv_layout_row found = {.cfa_reg = public_reg(derived.cfa.reg),
                            .cfa_offset = derived.cfa.offset,
                            .cfa_addend = derived.cfa_addend,
                            .flags = derived.cfa.where == SWVI_AT_REG ? SWV_ROW_CFA_LOADED : 0};
    /* Where the CFA cannot be had from a register, no slot is known to be under sp. */
    uintptr_t base;
    intptr_t frame_size = INTPTR_MAX;
    if (!found.flags && swvi_regs_get(&walk->cursor->regs, derived.cfa.reg, &base))
        frame_size =
            (intptr_t)((base + (uintptr_t)found.cfa_offset - walk->frame->sp) & INTPTR_MAX);
    swv_saved_reg *next = found.saved;
    struct swvi_location pc = derived.return_address;
    if ((pc.where != SWVI_AT_CFA || pc.offset != -ARCH_CALL_PUSH) &&
        !add_saved(&next, SWV_REG_RA, pc, &found, frame_size))
        return -ENOENT;
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        if (!add_saved(&next, public_reg(swvi_callee_saved[i]), derived.saved[i], &found,
                       frame_size) &&
            i == ARCH_CALLEE_SAVED_FP)
            return -ENOENT;
    *row = found;
    return 0;
}
