/* Registers and system calls of x86-64. Registers go by their DWARF numbers. */
#ifndef SWV_BASE_X86_64_ARCH_H
#define SWV_BASE_X86_64_ARCH_H

#include <stdint.h>
#include <ucontext.h>

#define ARCH_FP 6
#define ARCH_SP 7
#define ARCH_RA 16
#define ARCH_REG_COUNT 17

/* The general registers by number, and then the program counter. */
#define ARCH_REG_NAMES                                                                       \
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", \
        "r13", "r14", "r15", "rip"

/* The registers that a call preserves, apart from sp: rbx, rbp and r12 to r15. */
#define ARCH_CALLEE_SAVED 3, 6, 12, 13, 14, 15
#define ARCH_CALLEE_SAVED_COUNT 6
#define ARCH_CALLEE_SAVED_FP 1 /* the index of fp in that list */
#define ARCH_CALLEE_SAVED_MASK 0xf048U

/* The bytes that a call pushes: at a function's entry, CFA = sp + ARCH_CALL_PUSH. */
#define ARCH_CALL_PUSH 8

/* The bytes under sp that a function may use, and a signal leaves alone. */
#define ARCH_RED_ZONE 128

/* As a seccomp filter sees it; from <linux/audit.h>. */
#define ARCH_AUDIT_ID AUDIT_ARCH_X86_64

static inline const uintptr_t *swvi_context_pc(const ucontext_t *context)
{
    return (const uintptr_t *)&context->uc_mcontext.gregs[REG_RIP];
}

/* Where a context keeps a register. The return address column has no value of its own. */
static inline const uintptr_t *swvi_context_reg(const ucontext_t *context, unsigned reg)
{
    static const uint8_t slots[ARCH_REG_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return (const uintptr_t *)&context->uc_mcontext.gregs[slots[reg]];
}

/*
 * A raw system call. Returns the result or a negative errno value. It leaves errno alone, and no
 * library that interposes on libc sees it.
 */
static inline long swvi_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* To the processor this does nothing, and returns 0. Valgrind takes it for a request. */
static inline uintptr_t swvi_valgrind_trap(const uintptr_t request[6])
{
    uintptr_t result = 0;
    __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi\n"
                     "xchgq %%rbx, %%rbx"
                     : "+d"(result)
                     : "a"(request)
                     : "cc", "memory");
    return result;
}

#endif
