/* Functions with no unwind data, or with wrong unwind data. Each stops at an int3. */
.macro function name
    .globl \name
    .type \name, @function
    .p2align 4
\name:
.endm

/* A described function between two others, so that each lies in a gap of its own. */
.macro fence
    .cfi_startproc
    ret
    .cfi_endproc
.endm

/* Fills a new frame of 16 words with the argument. */
.macro seeded_frame extra
    sub $128 + \extra, %rsp
    mov %rdi, %rax
    mov %rsp, %rdi
    mov $16, %ecx
    rep stosq
    int3
.endm

    .text
    fence
    function bare_leaf
    xor %eax, %eax
    int3
    inc %eax
    ret
    fence

    function with_frame_record
    push %rbp
    int3
    mov %rsp, %rbp
    seeded_frame 0
    leave
    ret
    fence

    function with_seeded_frame
    seeded_frame 8
    add $136, %rsp
    ret
    fence

    function with_misaligned_seeded_frame
    seeded_frame 0
    add $128, %rsp
    xor %eax, %eax
    ret
    fence

/* Its return is out of reach, so nothing shows whether it has a frame. */
    function with_distant_return
    seeded_frame 0
    .fill 300, 1, 0x90
    add $128, %rsp
    ret
    fence

    function with_wild_frame_pointer
    push %rbp
    mov %rdi, %rbp
    push $0
    int3
    pop %rax
    pop %rbp
    ret
    fence

    function described_by_wild_frame_pointer
    .cfi_startproc
    push %rbp
    .cfi_def_cfa %rbp, 16
    mov %rdi, %rbp
    int3
    pop %rbp
    ret
    .cfi_endproc

/* Its unwind data forgets the push, so the argument passes for its return address. */
    function described_wrongly
    .cfi_startproc
    push %rdi
    int3
    pop %rdi
    ret
    .cfi_endproc

    function described_by_garbage
    .cfi_startproc
    .cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff /* the CFA is an expression that jumps to itself */
    int3
    ret
    .cfi_endproc

/* Its return address is said to be in rbx, which points back into it. */
    function climbing_for_ever
    .cfi_startproc
    push %rbx
    .cfi_adjust_cfa_offset 8
    .cfi_register %rip, %rbx
    lea 1f(%rip), %rbx
    call bare_leaf
1:  pop %rbx
    ret
    .cfi_endproc

/* Its frame record names the function itself as the caller, with the same record. */
    function in_a_cycle
    .cfi_startproc
    push %rbp
    lea 1f(%rip), %rax
    push %rax
    lea -8(%rsp), %rbp
    push %rbp
    .cfi_def_cfa %rbp, 16
    .cfi_offset %rbp, -16
    call bare_leaf
1:  add $16, %rsp
    pop %rbp
    ret
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
