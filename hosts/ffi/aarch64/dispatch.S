/*
 * The dispatcher copies a closure's name into its own frame, and calls the closure's function. It
 * is in assembly because a capture must know where in the frame the name lies.
 */
#include "base/aarch64/asm.h"
#include "hosts/ffi/adapter.h"

    .text
    .globl swv_ffi_dispatch, swvi_ffi_named_start, swvi_ffi_named_end
    .hidden swvi_ffi_named_start, swvi_ffi_named_end
    .type swv_ffi_dispatch, %function
    .p2align 4
swv_ffi_dispatch:
    .cfi_startproc
    ENTER
    sub sp, sp, #144
    .cfi_def_cfa_offset 144
    stp x29, x30, [sp, #128]
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    add x29, sp, #128
    .irp offset, 0, 32, 64, 96
    ldp q0, q1, [x3, #\offset]
    stp q0, q1, [sp, #\offset]
    .endr
.Lnamed_start:
    ldr x4, [x3, #NAME_FUNCTION]
    ldr x3, [x3, #NAME_USER]
    blr x4
    ldp x29, x30, [sp, #128]
    .cfi_restore x29
    .cfi_restore x30
    add sp, sp, #144
    .cfi_def_cfa_offset 0
.Lnamed_end:
    LEAVE
    .cfi_endproc
    .size swv_ffi_dispatch, . - swv_ffi_dispatch

    /* The bounds are stored as data: a symbol inside the function would become the frame's name. */
    .section .data.rel.ro, "aw"
    .p2align 3
swvi_ffi_named_start:
    .quad .Lnamed_start
swvi_ffi_named_end:
    .quad .Lnamed_end
