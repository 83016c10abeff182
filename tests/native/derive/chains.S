/* Code with no unwind data, in the manner of other runtimes. Each subject is a void (void *). */
.macro subject name
    .globl \name
    .type \name, @function
    .p2align 4
\name:
.endm

/* Leaves a return address in each of the 16 words under sp. */
.macro litter
    mov $16, %ecx
    call litter
.endm

    .text
litter:
    dec %ecx
    jz 1f
    call *litter_slot(%rip)
1:  ret

/* As Go up to 1.20: sp is only a multiple of 8, and the record is made without a push. */
.macro go_function name, size, callee
\name:
    sub $\size + 8, %rsp
    mov %rbp, \size(%rsp)
    lea \size(%rsp), %rbp
    call \callee
    call \callee
    mov \size(%rsp), %rbp
    add $\size + 8, %rsp
    ret
    int3
.endm

    subject like_go
    go_function go_outer, 8, go_middle
    go_function go_middle, 16, go_inner
    go_function go_inner, 40, go_leaf
go_leaf:
    xor %eax, %eax
    ret

/*
 * As a template interpreter: its body is reached, and left, by jumps through a table, so no path
 * leads from it to a prologue or an epilogue. It calls `callee`, which may be another.
 */
.macro interpreter name, callee
\name:
    push %rbp
    mov %rsp, %rbp
    push $1
    push $2
    xor %eax, %eax
    lea \name\()_table(%rip), %rdx
    jmp *(%rdx,%rax,8)
1:  .fill 30, 1, 0x90
    lea \callee(%rip), %rsi
    call *%rsi
    .fill 30, 1, 0x90
    xor %esi, %esi
    mov $1, %eax
    lea \name\()_table(%rip), %rdx
    jmp *(%rdx,%rax,8)
    .fill 300, 1, 0xcc
2:  leave
    ret
    .fill 300, 1, 0xcc
    .pushsection .data.rel.ro, "aw"
\name\()_table:
    .quad 1b, 2b
    .popsection
.endm

    subject like_an_interpreter
    interpreter outer_interpreter, inner_interpreter
    interpreter inner_interpreter, go_leaf

/* As CPython's perf trampolines, one for each function, which call the interpreter by a register. */
    subject like_trampolines
    sub $8, %rsp
    lea framed_trampoline(%rip), %rdx
    lea go_leaf(%rip), %rcx
    call *%rdx
    add $8, %rsp
    ret
framed_trampoline:
    push %rbp
    mov %rsp, %rbp
    call *%rcx
    pop %rbp
    ret

/* It leaves its caller's record in rbp, and has no path to its return. */
    subject borrowing
    push %rbp
    mov %rsp, %rbp
    litter
    lea borrower(%rip), %rax
    call *%rax
    call borrower
    pop %rbp
    ret
borrower:
    sub $24, %rsp
    call go_leaf
    xor %eax, %eax
    lea borrower_table(%rip), %rdx
    jmp *(%rdx,%rax,8)
    .fill 300, 1, 0xcc
borrower_end:
    add $24, %rsp
    ret

    .section .data.rel.ro, "aw"
borrower_table:
    .quad borrower_end
litter_slot:
    .quad litter

    .section .note.GNU-stack, "", @progbits
