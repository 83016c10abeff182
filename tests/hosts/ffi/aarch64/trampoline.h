/* A static trampoline and its landing, as libffi has them. See ../steps.c. */
__asm__(".pushsection .text\n"
        ".balign 4\n"
        "static_trampoline:\n"
        "sub sp, sp, #16; str x17, [sp]\n"
        "adr x17, static_target; ldr x17, [x17]; str x17, [sp, #8]\n"
        "adr x17, 2f; ldr x17, [x17]; br x17\n"
        "1: hint #34; ldr x17, [sp, #8]; add sp, sp, #16; b 3f\n"
        "3: .cfi_startproc; br x17; .cfi_endproc\n"
        ".section .data; .balign 8; 2: .quad 1b\n"
        ".popsection\n");

#define STATIC_STEPS 12
