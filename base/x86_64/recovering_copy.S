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
    cmp $16, %rdx
    jb .Lunder_16
    sub $16, %rdx
    jz .Llast_16
    xor %eax, %eax
.Lnext_16:
    movups (%rsi, %rax), %xmm0
    movups %xmm0, (%rdi, %rax)
    add $16, %rax
    cmp %rdx, %rax
    jb .Lnext_16
.Llast_16:
    movups (%rsi, %rdx), %xmm0
    movups %xmm0, (%rdi, %rdx)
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
    test %rsi, %rsi
    jz .Ldone
.Lcell:
    mov (%rdi), %rax
    movdqu 8(%rdi), %xmm0
    mov %rax, %rcx
    shr $17, %rcx
    add %rcx, %rcx
    pcmpeqb (, %rcx, 8), %xmm0
    pmovmskb %xmm0, %edx
    not %edx
    test %dx, %ax
    jnz swvi_recovering_copy_failed
    add $24, %rdi
    dec %rsi
    jnz .Lcell
    mov $1, %eax
    ret
swvi_recovering_copy_failed:
    xor %eax, %eax
    ret
    .cfi_endproc
    .size swvi_recovering_copy, . - swvi_recovering_copy

    .section .note.GNU-stack, "", @progbits
