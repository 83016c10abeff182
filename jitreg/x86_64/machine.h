/* What the registry knows of x86-64: its ELF number, and the usual prologues. */
#ifndef SWV_JITREG_X86_64_MACHINE_H
#define SWV_JITREG_X86_64_MACHINE_H

#include <elf.h>

#include <stackweave/code.h>

#define MACHINE_ELF EM_X86_64
#define MACHINE_RET_SIZE 1
#define MACHINE_SET_FP_SIZE 3 /* mov rbp, rsp */

/* The layout after `push rbp`. `base` is the register that points at the saved rbp. */
static inline swv_layout_row swvi_row_with_record(uint32_t base)
{
    return (swv_layout_row){
        .cfa_reg = base, .cfa_offset = 16, .saved = {{.reg = SWV_REG_FP, .offset = -16}}};
}

/* The layout after `sub rsp, size`. */
static inline swv_layout_row swvi_row_with_fixed_frame(int32_t size)
{
    return (swv_layout_row){.cfa_reg = SWV_REG_SP, .cfa_offset = size + 8};
}

#endif
