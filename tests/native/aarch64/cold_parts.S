/* Functions laid out as GCC lays them out, for test_cold_parts.c. They are never run. */
        .globl with_cold, cold_part, cold_end, tail_caller, tail_callee, before_fragment
        .text
        .balign 4
with_cold:
        .cfi_startproc
        sub sp, sp, #16
        .cfi_def_cfa_offset 16
        b 1f
        brk #0
        .cfi_endproc
        .section .text.unlikely, "ax"
        .balign 4
cold_part:
        .cfi_startproc
        .cfi_def_cfa_offset 16
        nop
1:      brk #0
        .cfi_endproc
cold_end:

        .text
tail_caller:
        .cfi_startproc
        b 2f
        .cfi_endproc
        .section .text.unlikely, "ax"
tail_callee:
        .cfi_startproc
2:      ret
        .cfi_endproc

        .text
before_fragment:
        .cfi_startproc
        sub sp, sp, #16
        .cfi_def_cfa_offset 16
        brk #0
        .cfi_endproc
        .cfi_startproc
        .cfi_def_cfa_offset 16
        brk #0
        .cfi_endproc

        .section .note.GNU-stack, "", %progbits
