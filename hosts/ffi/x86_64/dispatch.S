/*
 * The dispatcher copies a closure's name into its own frame, and calls the closure's function. It
 * is in assembly because a capture must know where in the frame the name lies.
 */
#include <cet.h>

#include "hosts/ffi/adapter.h"

    .text
    .globl swv_ffi_dispatch, swvi_ffi_named_start, swvi_ffi_named_end
    .hidden swvi_ffi_named_start, swvi_ffi_named_end
    .type swv_ffi_dispatch, @function
    .p2align 4
swv_ffi_dispatch:
    .cfi_startproc
    _CET_ENDBR
    sub $136, %rsp
    .cfi_def_cfa_offset 144
    .irp offset, 0, 16, 32, 48, 64, 80, 96, 112
    movups \offset(%rcx), %xmm0
    movups %xmm0, \offset(%rsp)
    .endr
.Lnamed_start:
    mov NAME_FUNCTION(%rcx), %rax
    mov NAME_USER(%rcx), %rcx
    call *%rax
    add $136, %rsp
    .cfi_def_cfa_offset 8
.Lnamed_end:
    ret
    .cfi_endproc
    .size swv_ffi_dispatch, . - swv_ffi_dispatch

    /* The bounds are stored as data: a symbol inside the function would become the frame's name. */
    .section .data.rel.ro, "aw"
    .p2align 3
swvi_ffi_named_start:
    .quad .Lnamed_start
swvi_ffi_named_end:
    .quad .Lnamed_end

    .section .note.GNU-stack, "", @progbits
