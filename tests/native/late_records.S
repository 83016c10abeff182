/*
 * x86-64 functions with no unwind data in which rbp points, for a while, to their caller's record.
 * Each follows its caller, so that the caller's own entry could pass for theirs.
 */
.macro enter_record
    push %rbp
    mov %rsp, %rbp
.endm

.macro leave_record
    pop %rbp
    ret
.endm

.macro caller name
\name\()_caller:
    enter_record
    call \name
    leave_record
\name:
.endm

/* The rest of a function, which is not run. It returns as one with a record does. */
.macro other_path
    .fill 40, 1, 0x90
    leave_record
.endm

    .text
leaf:
    ret

    caller late_prologue
    .fill 40, 1, 0x90
    enter_record
    leave_record

    caller short_tail_call
    enter_record
    pop %rbp
    xor %eax, %eax
    jmp 1f
    other_path
1:  ret

    caller indirect_tail_call
    enter_record
    lea leaf(%rip), %rax
    pop %rbp
    jmp *%rax
    other_path

    /* This is no tail call, though the byte before the jump is also that of `leave`. */
    caller plain_jump
    enter_record
    call leaf
    sub $8, %rsp
    xor %ecx, %ecx
    {disp32} jmp 1f
1:  leave
    ret

    .globl subject_late_records
subject_late_records:
    enter_record
    .rept 4
    call late_prologue_caller
    call short_tail_call_caller
    call indirect_tail_call_caller
    call plain_jump_caller
    .endr
    leave_record

    .section .note.GNU-stack, "", @progbits
