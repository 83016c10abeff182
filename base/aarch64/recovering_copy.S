/*
 * swvi_recovering_copy and swvi_recovering_compare: see base/recovery.h.
 * Neither moves sp, so their one failure exit can return from any of their instructions.
 */
#include "base/aarch64/asm.h"

    .text
    .balign 16
    .globl swvi_recovering_copy, swvi_recovering_compare, swvi_recovering_copy_failed
    .hidden swvi_recovering_copy, swvi_recovering_compare, swvi_recovering_copy_failed
    .type swvi_recovering_copy, %function
swvi_recovering_copy:
    .cfi_startproc
    hint #34 /* bti c; the return address stays in x30, so it is not signed */
    cmp x2, #8
    b.lo .Lbytes
.Lword:
    ldr x3, [x1], #8
    str x3, [x0], #8
    sub x2, x2, #8
    cmp x2, #8
    b.hs .Lword
.Lbytes:
    cbz x2, .Ldone
.Lbyte:
    ldrb w3, [x1], #1
    strb w3, [x0], #1
    subs x2, x2, #1
    b.ne .Lbyte
.Ldone:
    mov w0, #1
    ret

swvi_recovering_compare:
    hint #34
    cbz x1, .Ldone
    /* Each byte of v4 has the bit that stands for it in its half of a cell's mask. */
    mov x2, #0x0201
    movk x2, #0x0804, lsl #16
    movk x2, #0x2010, lsl #32
    movk x2, #0x8040, lsl #48
    dup v4.2d, x2
.Lcell:
    ldr x2, [x0], #8
    ldr q1, [x0], #16
    lsr x3, x2, #17
    lsl x3, x3, #4
    ldr q0, [x3]
    lsr w3, w2, #8
    dup v2.16b, w2
    dup v3.16b, w3
    mov v2.d[1], v3.d[0]
    cmtst v2.16b, v2.16b, v4.16b
    eor v0.16b, v0.16b, v1.16b
    and v0.16b, v0.16b, v2.16b
    umaxp v0.4s, v0.4s, v0.4s
    fmov x2, d0
    cbnz x2, swvi_recovering_copy_failed
    subs x1, x1, #1
    b.ne .Lcell
    b .Ldone
swvi_recovering_copy_failed:
    mov w0, #0
    ret
    .cfi_endproc
    .size swvi_recovering_copy, . - swvi_recovering_copy
