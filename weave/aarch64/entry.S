/*
 * Stores the caller's registers as a struct swvi_caller, and passes that to the owner as one more
 * argument. So a walk begins exactly at the caller, with no frame of ours to step over.
 */
#include "base/aarch64/asm.h"

/*
 * Where memory is tagged (MTE), a read by a stale pointer faults although its page is readable.
 * So tags go unchecked for as long as a walk takes.
 */
#define TCO s3_3_c4_c2_7
#define TCO_SET (1 << 25)
#define AT_HWCAP2 26
#define HWCAP2_MTE_BIT 18

.macro leave_entry
    ldp x29, x30, [sp], #128
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    LEAVE
.endm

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
    adrp x10, has_memory_tags
    ldrb w10, [x10, :lo12:has_memory_tags]
    cbnz w10, 1f
    blr x9
    .cfi_remember_state
    leave_entry
1:  .cfi_restore_state
    mrs x10, TCO
    str x10, [sp, #120]
    mov x10, #TCO_SET
    msr TCO, x10
    blr x9
    ldr x10, [sp, #120]
    msr TCO, x10
    leave_entry
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
    .hidden swvi_owner
    entry swv_backtrace, x2, 16, 8
    entry swv_unwind, x3, 16, 16
    entry swv_capture, x5, 24, 8

    .type look_for_memory_tags, %function
look_for_memory_tags:
    .cfi_startproc
    ENTER
    stp x29, x30, [sp, #-128]!
    .cfi_def_cfa_offset 128
    .cfi_offset x29, -128
    .cfi_offset x30, -120
    mov x0, #AT_HWCAP2
    bl getauxval
    ubfx x0, x0, #HWCAP2_MTE_BIT, #1
    adrp x1, has_memory_tags
    strb w0, [x1, :lo12:has_memory_tags]
    leave_entry
    .cfi_endproc
    .size look_for_memory_tags, . - look_for_memory_tags

    .section .init_array.00101, "aw", %init_array
    .p2align 3
    .quad look_for_memory_tags

    .local has_memory_tags
    .comm has_memory_tags, 1, 1
