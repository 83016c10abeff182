/* swvi_call_on_stack: see base/arch.h. */
#include "base/aarch64/asm.h"

    .text
    .balign 4
    .globl swvi_call_on_stack
    .hidden swvi_call_on_stack
    .type swvi_call_on_stack, %function
swvi_call_on_stack:
    .cfi_startproc
    ENTER
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x2
    blr x1
    mov sp, x29
    .cfi_def_cfa_register sp
    ldp x29, x30, [sp], #16
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    LEAVE
    .cfi_endproc
    .size swvi_call_on_stack, . - swvi_call_on_stack
