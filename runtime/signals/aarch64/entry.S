/*
 * swvi_signal_entry: see runtime/signals/owner.h. It is assembly because it changes stacks between
 * its two calls, and then jumps to the host's handler, so that no frame of ours stays under that.
 */
#include "base/aarch64/asm.h"

/* Calls function(number, info, context, sp), keeps the first three, and leaves the result in x16. */
.macro CALL_KEEPING_ARGUMENTS function
    mov x3, sp
    stp x29, x30, [sp, #-48]!
    .cfi_def_cfa_offset 48
    .cfi_offset x29, -48
    .cfi_offset x30, -40
    mov x29, sp
    stp x0, x1, [sp, #16]
    str x2, [sp, #32]
    bl \function
    mov x16, x0
    ldr x2, [sp, #32]
    ldp x0, x1, [sp, #16]
    ldp x29, x30, [sp], #48
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
.endm

    .text
    .balign 4
    .globl swvi_signal_entry
    .hidden swvi_signal_entry
    .type swvi_signal_entry, %function
swvi_signal_entry:
    .cfi_startproc
    hint #34 /* bti c. The return address is not signed, since a signature depends on sp. */
    CALL_KEEPING_ARGUMENTS swvi_signal_arrive
    cmp x16, #1 /* SIGNAL_DONE */
    b.eq 1f
    add sp, sp, x16
    add x29, x29, x16
    add x1, x1, x16
    add x2, x2, x16
    CALL_KEEPING_ARGUMENTS swvi_signal_hand_over
    cbz x16, 1f
    br x16
1:  ret
    .cfi_endproc
    .size swvi_signal_entry, . - swvi_signal_entry
