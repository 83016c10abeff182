/*
 * Stores the caller's registers as a struct swvi_caller, and passes that to the owner as one more
 * argument. So a walk begins exactly at the caller, with no frame of ours to step over.
 */
#include "base/aarch64/asm.h"

.macro entry name, argument, table, call
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
    ENTER
    mov x9, sp
    stp x29, x30, [sp, #-128]!
    .cfi_def_cfa_offset 128
    .cfi_offset x29, -128
    .cfi_offset x30, -120
    stp x30, x9, [sp, #16]
    stp x19, x20, [sp, #32]
    stp x21, x22, [sp, #48]
    stp x23, x24, [sp, #64]
    stp x25, x26, [sp, #80]
    stp x27, x28, [sp, #96]
    str x29, [sp, #112]
    mov x29, sp
    add \argument, sp, #16
    adrp x9, swvi_owner + \table
    ldr x9, [x9, :lo12:swvi_owner + \table]
    ldr x9, [x9, #\call]
    blr x9
    ldp x29, x30, [sp], #128
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    LEAVE
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
    .hidden swvi_owner
    entry swv_backtrace, x2, 16, 8
    entry swv_unwind, x3, 16, 16
    entry swv_capture, x5, 24, 8
