/*
 * swvi_recovering_copy and swvi_recovering_compare: see base/recovery.h.
 * Neither moves sp, so their one failure exit can return from any of their instructions.
 */
#include <cet.h>

    .text
    .p2align 6
    .globl swvi_recovering_copy, swvi_recovering_compare, swvi_recovering_copy_failed
    .hidden swvi_recovering_copy, swvi_recovering_compare, swvi_recovering_copy_failed
    .type swvi_recovering_copy, @function
/* A length that is no multiple of the size of a load ends with one that overlaps the one before. */
swvi_recovering_copy:
    .cfi_startproc
    _CET_ENDBR
    cmp $32, %rdx
    ja .Lover_32
    cmp $16, %edx
    jb .Lunder_16
    movups (%rsi), %xmm0
    movups -16(%rsi, %rdx), %xmm1
    movups %xmm0, (%rdi)
    movups %xmm1, -16(%rdi, %rdx)
    mov $1, %eax
    ret
.Lover_32:
    movups (%rsi), %xmm0
    movups 16(%rsi), %xmm1
    movups %xmm0, (%rdi)
    movups %xmm1, 16(%rdi)
    cmp $64, %rdx
    jbe .Llast_32
    movups 32(%rsi), %xmm0
    movups 48(%rsi), %xmm1
    movups %xmm0, 32(%rdi)
    movups %xmm1, 48(%rdi)
    add $64, %rsi
    add $64, %rdi
    sub $64, %rdx
    cmp $32, %rdx
    ja .Lover_32
.Llast_32:
    movups -32(%rsi, %rdx), %xmm0
    movups -16(%rsi, %rdx), %xmm1
    movups %xmm0, -32(%rdi, %rdx)
    movups %xmm1, -16(%rdi, %rdx)
    mov $1, %eax
    ret
.Lunder_16:
    cmp $8, %edx
    jb .Lunder_8
    mov (%rsi), %rax
    mov -8(%rsi, %rdx), %rcx
    mov %rax, (%rdi)
    mov %rcx, -8(%rdi, %rdx)
    mov $1, %eax
    ret
.Lunder_8:
    cmp $4, %edx
    jb .Lunder_4
    mov (%rsi), %eax
    mov -4(%rsi, %rdx), %ecx
    mov %eax, (%rdi)
    mov %ecx, -4(%rdi, %rdx)
    mov $1, %eax
    ret
.Lunder_4:
    test %edx, %edx
    jz .Ldone
.Lbyte:
    movzbl -1(%rsi, %rdx), %eax
    mov %al, -1(%rdi, %rdx)
    dec %edx
    jnz .Lbyte
.Ldone:
    mov $1, %eax
    ret

    .p2align 6
swvi_recovering_compare:
    _CET_ENDBR
    imul $24, %rsi
    add %rsi, %rdi
    neg %rsi
    jz .Ldone
.Lcell:
    mov (%rdi, %rsi), %rcx
    movdqu 8(%rdi, %rsi), %xmm0
    shr $17, %rcx
    add %rcx, %rcx
    pcmpeqb (, %rcx, 8), %xmm0
    pmovmskb %xmm0, %edx
    not %edx
    test %dx, (%rdi, %rsi)
    jnz swvi_recovering_copy_failed
    add $24, %rsi
    jnz .Lcell
    mov $1, %eax
    ret
swvi_recovering_copy_failed:
    xor %eax, %eax
    ret
    .cfi_endproc
    .size swvi_recovering_copy, . - swvi_recovering_copy

    .section .note.GNU-stack, "", @progbits
