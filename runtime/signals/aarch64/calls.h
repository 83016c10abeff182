/* A system call in a signal's context, which the kernel has wound back to be made again. */
#ifndef SWV_RUNTIME_SIGNALS_AARCH64_CALLS_H
#define SWV_RUNTIME_SIGNALS_AARCH64_CALLS_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* The instruction: svc #0. */
#define ARCH_CALL_CODE_TYPE uint32_t
#define ARCH_CALL_CODE 0xd4000001U

/* The instruction leaves no trace, so a call that has not yet begun looks the same. */
static inline bool swvi_call_may_be_wound_back(const ucontext_t *context)
{
    (void)context;
    return true;
}

static inline long swvi_call_number(const ucontext_t *context)
{
    return (long)context->uc_mcontext.regs[8];
}

static inline long swvi_call_second_argument(const ucontext_t *context)
{
    return (long)context->uc_mcontext.regs[1];
}

/* Goes on after the call, as if it had returned this. */
static inline void swvi_call_skip(ucontext_t *context, long result)
{
    context->uc_mcontext.regs[0] = (unsigned long long)result;
    context->uc_mcontext.pc += sizeof(ARCH_CALL_CODE_TYPE);
}

#endif
