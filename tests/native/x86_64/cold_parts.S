/* Functions laid out as GCC lays them out, for test_cold_parts.c. They are never run. */
        .globl with_cold, cold_part, cold_end, tail_caller, tail_callee, before_fragment
        .text
with_cold:
        .cfi_startproc
        push %rbx
        .cfi_def_cfa_offset 16
        jne 1f
        ud2
        .cfi_endproc
        .section .text.unlikely, "ax"
cold_part:
        .cfi_startproc
        .cfi_def_cfa_offset 16
        nop
1:      ud2
        .cfi_endproc
cold_end:

        .text
tail_caller:
        .cfi_startproc
        jmp 2f
        .cfi_endproc
        .section .text.unlikely, "ax"
tail_callee:
        .cfi_startproc
2:      ret
        .cfi_endproc

        .text
before_fragment:
        .cfi_startproc
        push %rbx
        .cfi_def_cfa_offset 16
        ud2
        .cfi_endproc
        .cfi_startproc
        .cfi_def_cfa_offset 16
        ud2
        .cfi_endproc

        .section .note.GNU-stack, "", @progbits
