/* Single-stepping by the trap flag. */
#ifndef SWV_TESTS_SUPPORT_X86_64_STEPPER_H
#define SWV_TESTS_SUPPORT_X86_64_STEPPER_H

#include <stdbool.h>

#include "base/arch.h"

#define TRAP_FLAG 0x100

static inline void stepper_start(void)
{
    __asm__ volatile("int3" ::: "memory");
}

static inline void stepper_arrive(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

static inline bool stepper_run_one(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
    return true;
}

__attribute__((no_sanitize("address"))) static inline uintptr_t
stepper_called_from(const ucontext_t *context, uintptr_t last_pc)
{
    const uint8_t *code = (const uint8_t *)last_pc;
    while (*code == 0x66 || *code == 0x67 || *code == 0x3e || *code == 0xf2 || *code >> 4 == 4)
        code++;
    bool is_call = code[0] == 0xe8 || (code[0] == 0xff && (code[1] >> 3 & 7) == 2);
    return is_call ? *(const uintptr_t *)context->uc_mcontext.gregs[REG_RSP] : 0;
}

/* A live frame holds at least its return address here, so a frame whose CFA is sp has returned. */
static inline bool stepper_frame_at_sp_is_over(const ucontext_t *context, uintptr_t last_pc,
                                               uintptr_t return_address)
{
    (void)context, (void)last_pc, (void)return_address;
    return true;
}

#endif
