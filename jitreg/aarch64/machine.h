/* What the registry knows of aarch64: its ELF number, and the usual prologues. */
#ifndef SWV_JITREG_AARCH64_MACHINE_H
#define SWV_JITREG_AARCH64_MACHINE_H

#include <elf.h>

#include <stackweave/code.h>

#define MACHINE_ELF EM_AARCH64
#define MACHINE_RET_SIZE 4
#define MACHINE_SET_FP_SIZE 4 /* mov x29, sp */

/* The layout after `stp x29, x30, [sp, #-size]!`. */
static inline swv_layout_row swvi_row_with_fixed_frame(int32_t size)
{
    return (swv_layout_row){
        .cfa_reg = SWV_REG_SP,
        .cfa_offset = size,
        .saved = {{.reg = SWV_REG_FP, .offset = -size}, {.reg = SWV_REG_RA, .offset = 8 - size}}};
}

static inline swv_layout_row swvi_row_with_record(uint32_t base)
{
    swv_layout_row row = swvi_row_with_fixed_frame(16);
    row.cfa_reg = base;
    return row;
}

#endif
