/* Registers and system calls of aarch64. Registers go by their DWARF numbers. */
#ifndef SWV_BASE_AARCH64_ARCH_H
#define SWV_BASE_AARCH64_ARCH_H

#include <stdint.h>
#include <ucontext.h>

#define ARCH_FP 29
#define ARCH_RA 30
#define ARCH_SP 31
#define ARCH_REG_COUNT 32

/* The general registers by number, and then the program counter. */
#define ARCH_REG_NAMES                                                                             \
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", \
        "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", \
        "x28", "x29", "x30", "sp", "pc"

/* The registers that a call preserves, apart from sp: x19 to x29. */
#define ARCH_CALLEE_SAVED 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
#define ARCH_CALLEE_SAVED_COUNT 11
#define ARCH_CALLEE_SAVED_FP 10 /* the index of fp in that list */
#define ARCH_CALLEE_SAVED_MASK 0x3ff80000U

/* The bytes that a call pushes: at a function's entry, CFA = sp + ARCH_CALL_PUSH. */
#define ARCH_CALL_PUSH 0

/* The bytes under sp that a function may use, and a signal leaves alone. */
#define ARCH_RED_ZONE 0

#define ARCH_AUDIT_ID AUDIT_ARCH_AARCH64

static inline const uintptr_t *swvi_context_pc(const ucontext_t *context)
{
    return (const uintptr_t *)&context->uc_mcontext.pc;
}

/* Where a context keeps a register. */
static inline const uintptr_t *swvi_context_reg(const ucontext_t *context, unsigned reg)
{
    return (const uintptr_t *)(reg == ARCH_SP ? &context->uc_mcontext.sp
                                              : &context->uc_mcontext.regs[reg]);
}

/*
 * A raw system call. Returns the result or a negative errno value. It leaves errno alone, and no
 * library that interposes on libc sees it.
 */
static inline long swvi_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* To the processor this does nothing, and returns 0. Valgrind takes it for a request. */
static inline uintptr_t swvi_valgrind_trap(const uintptr_t request[6])
{
    register uintptr_t x3 __asm__("x3") = 0;
    register const uintptr_t *x4 __asm__("x4") = request;
    __asm__ volatile("ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61\n"
                     "orr x10, x10, x10"
                     : "+r"(x3)
                     : "r"(x4)
                     : "cc", "memory");
    return x3;
}

#endif
