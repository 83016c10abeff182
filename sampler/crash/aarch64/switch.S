/* swvi_call_on_stack: see system.h. */
    .text
    .globl swvi_call_on_stack
    .hidden swvi_call_on_stack
    .type swvi_call_on_stack, %function
    .p2align 4
swvi_call_on_stack:
    .cfi_startproc
    hint #34 /* bti c */
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x2
    mov x2, x0
    mov x0, x1
    blr x2
    mov sp, x29
    ldp x29, x30, [sp], #16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
    .size swvi_call_on_stack, . - swvi_call_on_stack

    .section .note.GNU-stack, "", %progbits
