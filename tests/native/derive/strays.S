/*
 * Code as compilers and linkers lay it out, in which the next instruction belongs to something
 * else. None of it runs. A walk starts at each global label, with sp a multiple of 16.
 */
.macro label name
    .globl \name
\name:
.endm

    .text
returns:
    ret

/* Whether this returns cannot be seen: it jumps through a table. */
dispatches:
    push %rbx
    jmp *(%rdi,%rax,8)

/* A wrapper, such as one that is preloaded in front of exit(). */
forwards:
    jmp *%rax

/* The PLT entry of an import that is not yet bound. */
unbound:
    push $7
    push slot(%rip)
    jmp *slot(%rip)

/* The end of longjmp or of _Unwind_Resume. */
lands:
    mov %rcx, %rsp
    jmp *%rdx

/* The cold parts of several functions. */
label cold_before_a_leap
    call dispatches
label cold_with_a_leap
    call returns
    jmp back_in_hot

label wrapped_before_a_leap
    call forwards
    jmp back_in_hot

label cold_before_an_epilogue
    call unbound
    add $40, %rsp
    ret

label cold_after_many_calls
    .rept 8
    call returns
    .endr
label cold_that_throws
    call lands
    add $40, %rsp
    ret

cold_that_fails:
    call dispatches
empty_default:
    add $40, %rsp
    ret

    .fill 256, 1, 0xcc
    .p2align 4, 0xcc
    push %rbx
    sub $16, %rsp
back_in_hot:
    add $16, %rsp
    pop %rbx
    ret

label leaps_to_a_failure
    jmp cold_that_fails

label switch_with_a_cold_default
    ja empty_default
    jmp *(%rdi,%rax,8)

label switch_with_a_last_default
    ja 1f
    jmp *(%rdi,%rax,8)
1:  ret

label pushes_and_fails
    call returns
    push %rax
    push %rax
    call dispatches
    add $40, %rsp
    ret

/* A callee that can return, but does not with these arguments; and then the next function. */
label before_the_next_function
    call returns
    push %rbx
    pop %rbx
    ret

label passes_a_stack_guard
    call returns
    je 1f
    call unbound
1:  add $24, %rsp
    ret

/* The frame under test has no prologue, and this one would give it a record 32 bytes above sp. */
    push %rbp
    mov %rsp, %rbp
    sub $32, %rsp
    leave
    ret
label after_a_prologue
    jmp *(%rdi,%rax,8)

/* Go ends a function that panics just as it ends goexit. */
    .p2align 4
    .fill 5, 1, 0x90
label like_goexit
    call dispatches
    nop
    .fill 8, 1, 0xcc

/* More instructions than a search follows, as in an unrolled kernel of BLAS. */
label long_kernel
    .rept 20
    jz 2f
1:  .fill 300, 1, 0x90
    jnz 1b
2:
    .endr
    add $24, %rsp
    ret

    .data
slot:
    .quad 0

    .section .note.GNU-stack, "", @progbits
