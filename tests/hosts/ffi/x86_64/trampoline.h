/* A static trampoline and its landing, as libffi has them. See ../steps.c. */
__asm__(".pushsection .text\n"
        "static_trampoline:\n"
        "endbr64; sub $16, %rsp; mov %r10, (%rsp)\n"
        "mov static_target(%rip), %r10; mov %r10, 8(%rsp)\n"
        "mov 2f(%rip), %r10; jmp *%r10\n"
        "1: endbr64; mov 8(%rsp), %r10; add $16, %rsp; jmp 3f\n"
        "3: .cfi_startproc; jmp *%r10; .cfi_endproc\n"
        ".section .data; .balign 8; 2: .quad 1b\n"
        ".popsection\n");

#define STATIC_STEPS 11
