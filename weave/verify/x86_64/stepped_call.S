/*
 * void swvi_stepped_call(void (*call)(void *), void *user)
 *
 * Calls with the trap flag set. Each callee-saved register gets a value of its own, so that a
 * layout which confuses two of them, or forgets one, cannot be right by chance.
 */
#include <cet.h>

    .text
    .globl swvi_stepped_call
    .hidden swvi_stepped_call
    .type swvi_stepped_call, @function
swvi_stepped_call:
    .cfi_startproc
    movabs $0x5357560000000000, %rax
    .irp reg, rbx, rbp, r12, r13, r14, r15
    push %\reg
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\reg, 0
    add $0x1010, %rax
    mov %rax, %\reg
    .endr
    mov %rdi, %rax
    mov %rsi, %rdi

    pushf
    .cfi_adjust_cfa_offset 8
    pushf
    .cfi_adjust_cfa_offset 8
    orq $0x100, (%rsp)
    popf
    .cfi_adjust_cfa_offset -8
    nop                         /* the first trap follows this, and sees the call coming */
    call *%rax
    popf
    .cfi_adjust_cfa_offset -8

    .irp reg, r15, r14, r13, r12, rbp, rbx
    pop %\reg
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\reg
    .endr
    ret
    .cfi_endproc
    .size swvi_stepped_call, . - swvi_stepped_call

    .section .note.GNU-stack, "", @progbits
