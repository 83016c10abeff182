/* Telling the kernel's contexts from those that getcontext, swapcontext or a program has made. */
#ifndef SWV_WEAVE_AARCH64_CONTEXT_H
#define SWV_WEAVE_AARCH64_CONTEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

/*
 * glibc saves x30 as the pc, and a program that fills in registers adds no floating-point record.
 * This gives false for a signal just after a return.
 */
static inline bool swvi_context_is_of_signal(const ucontext_t *context)
{
    const uint32_t fpsimd_magic = 0x46508001;
    const mcontext_t *machine = &context->uc_mcontext;
    return machine->pc != machine->regs[30] &&
           memcmp(machine->__reserved, &fpsimd_magic, sizeof fpsimd_magic) == 0;
}

#endif
