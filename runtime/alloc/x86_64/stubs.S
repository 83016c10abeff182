/*
 * The tests of hosts/heap_watcher.h, for malloc and free, in a page of their own. shortcuts.c fills
 * in the targets of the two jumps, each of which ends at a label.
 */
#include <cet.h>

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

    .section .text.swvi_stubs, "ax", @progbits
    .balign 4096
    .type swvi_malloc_stub, @function
    label swvi_malloc_stub
    .cfi_startproc
    _CET_ENDBR
    mov swvi_bytes_left@gottpoff(%rip), %rcx
    sub %rdi, %fs:(%rcx)
    .byte 0x0f, 0x83, 0, 0, 0, 0 /* jae */
    label swvi_malloc_passes
    add %rdi, %fs:(%rcx) /* the hook counts the bytes again */
    .byte 0xe9, 0, 0, 0, 0 /* jmp */
    label swvi_malloc_stops
    .cfi_endproc
    .size swvi_malloc_stub, . - swvi_malloc_stub

    .balign 64, 0xcc
    .type swvi_free_stub, @function
    label swvi_free_stub
    .cfi_startproc
    _CET_ENDBR
    mov %edi, %eax
    lea swvi_block_counts(%rip), %rcx
    shr $4, %eax
    movzwl %ax, %eax
    cmpb $0, (%rcx, %rax)
    .byte 0x0f, 0x84, 0, 0, 0, 0 /* je */
    label swvi_free_passes
    .byte 0xe9, 0, 0, 0, 0 /* jmp */
    label swvi_free_stops
    .cfi_endproc
    .size swvi_free_stub, . - swvi_free_stub
    .balign 4096, 0xcc

    .section .note.GNU-stack, "", @progbits
