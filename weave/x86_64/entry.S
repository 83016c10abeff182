/*
 * Stores the caller's registers as a struct swvi_caller, and passes that to the owner as one more
 * argument. So a walk begins exactly at the caller, with no frame of ours to step over.
 */
#include <cet.h>

.macro entry name, argument, table, call
    .globl \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
    _CET_ENDBR
    mov (%rsp), %rax
    lea 8(%rsp), %r10
    sub $72, %rsp
    .cfi_adjust_cfa_offset 72
    mov %rax, 0(%rsp)
    mov %r10, 8(%rsp)
    mov %rbx, 16(%rsp)
    mov %rbp, 24(%rsp)
    mov %r12, 32(%rsp)
    mov %r13, 40(%rsp)
    mov %r14, 48(%rsp)
    mov %r15, 56(%rsp)
    mov %rsp, \argument
    mov swvi_owner+\table(%rip), %rax
    call *\call(%rax)
    add $72, %rsp
    .cfi_adjust_cfa_offset -72
    ret
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
    .hidden swvi_owner
    entry swv_backtrace, %rdx, 16, 8
    entry swv_unwind, %rcx, 16, 16
    entry swv_capture, %r9, 24, 8

    .section .note.GNU-stack, "", @progbits
