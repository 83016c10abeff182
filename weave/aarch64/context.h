/* Telling the kernel's contexts from those that getcontext, swapcontext or a program has made. */
#ifndef SWV_WEAVE_AARCH64_CONTEXT_H
#define SWV_WEAVE_AARCH64_CONTEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

/*
 * A program that fills in registers adds no floating-point record. glibc adds that record and no
 * other, and saves x30 as the pc and 0 as x0. This gives false for a signal that looks the same:
 * just after a return of 0, on a processor whose state needs no further record.
 */
static inline bool swvi_context_is_of_signal(const ucontext_t *context)
{
    const uint32_t fpsimd_magic = 0x46508001, fpsimd_size = 528;
    const mcontext_t *machine = &context->uc_mcontext;
    uint32_t first, second;
    memcpy(&first, machine->__reserved, sizeof first);
    if (first != fpsimd_magic)
        return false;
    memcpy(&second, machine->__reserved + fpsimd_size, sizeof second);
    return machine->pc != machine->regs[30] || machine->regs[0] || second;
}

#endif
