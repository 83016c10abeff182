/*
 * swvi_signal_entry: see runtime/signals/owner.h. It is assembly because it changes stacks between
 * its two calls, and then jumps to the host's handler, so that no frame of ours stays under that.
 */
#include <cet.h>

/* Calls function(number, info, context, sp), and keeps the first three. */
.macro CALL_KEEPING_ARGUMENTS function
    mov %rsp, %rcx
    push %rdi
    .cfi_adjust_cfa_offset 8
    push %rsi
    .cfi_adjust_cfa_offset 8
    push %rdx
    .cfi_adjust_cfa_offset 8
    call \function
    pop %rdx
    .cfi_adjust_cfa_offset -8
    pop %rsi
    .cfi_adjust_cfa_offset -8
    pop %rdi
    .cfi_adjust_cfa_offset -8
.endm

    .text
    .globl swvi_signal_entry
    .hidden swvi_signal_entry
    .type swvi_signal_entry, @function
swvi_signal_entry:
    .cfi_startproc
    _CET_ENDBR
    CALL_KEEPING_ARGUMENTS swvi_signal_arrive
    cmp $1, %rax /* SIGNAL_DONE */
    je 1f
    add %rax, %rsp
    add %rax, %rsi
    add %rax, %rdx
    CALL_KEEPING_ARGUMENTS swvi_signal_hand_over
    test %rax, %rax
    jz 1f
    mov %rax, %r11
    xor %eax, %eax /* as the kernel leaves it, for a handler that was declared without a prototype */
    jmp *%r11
1:  ret
    .cfi_endproc
    .size swvi_signal_entry, . - swvi_signal_entry

    .section .note.GNU-stack, "", @progbits
