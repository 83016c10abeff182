/* A library with a few frames of different shapes. PAD changes them, and moves no function. */
#include <alloca.h>

#define KEPT __attribute__((noinline))

#ifndef PAD
#define PAD 40
#endif

void subject(void *unused);
int subject_leaf(int value);
void subject_realigned(void);

static volatile int sink;

#ifdef WITH_DROPPED
/* The linker drops these. Put at address 0, they would cover the functions that stay. */
#define DROPPED(name)                                                                   \
    __attribute__((visibility("hidden"), section(".text.dropped"))) int name(int value) \
    {                                                                                   \
        volatile char bytes[200];                                                       \
        bytes[sink] = (char)value;                                                      \
        __asm__ volatile(".fill 1500, 4, 0");                                           \
        return bytes[sink];                                                             \
    }
DROPPED(dropped_first)
DROPPED(dropped_second)
DROPPED(dropped_third)
__asm__(".text; .fill 2000, 4, 0");
#endif

KEPT int subject_leaf(int value)
{
    return value * 3 + sink;
}

static KEPT int with_registers(int a, int b, int c)
{
    volatile char bytes[PAD + 200];
    bytes[0] = 0;
    return subject_leaf(a) * b + subject_leaf(c) * a + bytes[0];
}

static KEPT int with_alloca(int size)
{
    volatile char *bytes = alloca((unsigned)size);
    bytes[0] = (char)with_registers(size, sink + 2, sink + 3);
    return bytes[0];
}

void subject(void *unused)
{
    (void)unused;
    sink = with_alloca(sink + 32) * 0;
#ifdef WITH_EXPRESSION
    subject_realigned();
    sink = 0;
#endif
}

#ifdef WITH_EXPRESSION
/* As in libgcrypt: after an expression, a register alone brings the earlier offset back. */
__asm__(".text; .type subject_realigned, @function; subject_realigned: .cfi_startproc\n"
        "push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset %rbx, -16\n"
        "mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
        "sub $64, %rsp; and $-64, %rsp; mov %rax, 8(%rsp)\n"
        ".cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 16\n"
        ".cfi_remember_state; .cfi_def_cfa_offset 99; nop; .cfi_restore_state\n"
        "call subject_leaf@PLT\n"
        "mov 8(%rsp), %rsp; .cfi_def_cfa_register %rsp\n"
        "pop %rbx; .cfi_adjust_cfa_offset -8; .cfi_restore %rbx\n"
        "ret; .cfi_endproc");
#endif

/* Enough alike FDEs that a linker finds them worth compressing. */
#define FILLER(number)                   \
    int filler##number(void);            \
    int filler##number(void)             \
    {                                    \
        return subject_leaf(number) + 1; \
    }
#define FILLERS(tens) FILLER(tens##0) FILLER(tens##1) FILLER(tens##2) FILLER(tens##3)
FILLERS(1)
FILLERS(2)
