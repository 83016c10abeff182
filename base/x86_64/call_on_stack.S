/* swvi_call_on_stack: see base/arch.h. */
#include <cet.h>

    .text
    .globl swvi_call_on_stack
    .hidden swvi_call_on_stack
    .type swvi_call_on_stack, @function
swvi_call_on_stack:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdx, %rsp
    call *%rsi
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_endproc
    .size swvi_call_on_stack, . - swvi_call_on_stack

    .section .note.GNU-stack, "", @progbits
