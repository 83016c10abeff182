/*
 * bool swvi_recovering_copy(void *to, uintptr_t from, size_t length): see base/recovery.h.
 * The routine never moves sp, so the failure exit can return from any of its instructions.
 */
#include <cet.h>

    .text
    .p2align 4
    .globl swvi_recovering_copy, swvi_recovering_copy_failed
    .hidden swvi_recovering_copy, swvi_recovering_copy_failed
    .type swvi_recovering_copy, @function
swvi_recovering_copy:
    .cfi_startproc
    _CET_ENDBR
    cmp $8, %rdx
    jb .Lbytes
.Lword:
    mov (%rsi), %rax
    mov %rax, (%rdi)
    add $8, %rsi
    add $8, %rdi
    sub $8, %rdx
    cmp $8, %rdx
    jae .Lword
.Lbytes:
    test %rdx, %rdx
    jz .Ldone
.Lbyte:
    movzbl -1(%rsi, %rdx), %eax
    mov %al, -1(%rdi, %rdx)
    dec %rdx
    jnz .Lbyte
.Ldone:
    mov $1, %eax
    ret
swvi_recovering_copy_failed:
    xor %eax, %eax
    ret
    .cfi_endproc
    .size swvi_recovering_copy, . - swvi_recovering_copy

    .section .note.GNU-stack, "", @progbits
