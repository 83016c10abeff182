/* A system call in a signal's context, which the kernel has wound back to be made again. */
#ifndef SWV_RUNTIME_SIGNALS_X86_64_CALLS_H
#define SWV_RUNTIME_SIGNALS_X86_64_CALLS_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* The instruction: syscall. */
#define ARCH_CALL_CODE_TYPE uint16_t
#define ARCH_CALL_CODE 0x050f

/* The instruction leaves the address of the next one in rcx. */
static inline bool swvi_call_may_be_wound_back(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RCX] == context->uc_mcontext.gregs[REG_RIP] + 2;
}

static inline long swvi_call_number(const ucontext_t *context)
{
    return (long)context->uc_mcontext.gregs[REG_RAX];
}

static inline long swvi_call_second_argument(const ucontext_t *context)
{
    return (long)context->uc_mcontext.gregs[REG_RSI];
}

/* Goes on after the call, as if it had returned this. */
static inline void swvi_call_skip(ucontext_t *context, long result)
{
    context->uc_mcontext.gregs[REG_RAX] = result;
    context->uc_mcontext.gregs[REG_RIP] += sizeof(ARCH_CALL_CODE_TYPE);
}

#endif
