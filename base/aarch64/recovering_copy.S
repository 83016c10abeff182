/*
 * bool swvi_recovering_copy(void *to, uintptr_t from, size_t length): see base/recovery.h.
 * The routine never moves sp, so the failure exit can return from any of its instructions.
 */
#include "base/aarch64/asm.h"

    .text
    .balign 16
    .globl swvi_recovering_copy, swvi_recovering_copy_failed
    .hidden swvi_recovering_copy, swvi_recovering_copy_failed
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
swvi_recovering_copy_failed:
    mov w0, #0
    ret
    .cfi_endproc
    .size swvi_recovering_copy, . - swvi_recovering_copy
