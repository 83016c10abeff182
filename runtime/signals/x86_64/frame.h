/* The frame that the kernel builds for a signal: a return address, the context, and then the rest.
 */
#ifndef SWV_RUNTIME_SIGNALS_X86_64_FRAME_H
#define SWV_RUNTIME_SIGNALS_X86_64_FRAME_H

#include <errno.h>

#include "runtime/signals/threads.h"

/* That of the saved vector registers. */
#define ARCH_FRAME_ALIGNMENT 64

/* SA_RESTORER, which a host reads back in every action that it has set. */
#define ARCH_FLAGS_ADDED_BY_LIBC 0x04000000U

/* Whether a handler that was entered with this sp was entered by the kernel. */
static inline bool swvi_frame_is_at(uintptr_t sp, const siginfo_t *info, const ucontext_t *context)
{
    (void)info;
    return (uintptr_t)context == sp + sizeof(void *);
}

/* Corrects the pointers that lead from a copied frame into itself. */
__attribute__((no_sanitize_address)) static inline void swvi_frame_was_moved(ucontext_t *copy,
                                                                             uintptr_t distance)
{
    if (copy->uc_mcontext.fpregs)
        copy->uc_mcontext.fpregs = (fpregset_t)((uintptr_t)copy->uc_mcontext.fpregs + distance);
}

/* Whether the register for a system call's result holds EINTR. */
static inline bool swvi_frame_has_eintr(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RAX] == -EINTR;
}

/* If the context is that of this very call failing with EINTR, makes the call start again. */
static inline void swvi_frame_restart_call(ucontext_t *context, const struct swvi_call *call)
{
    greg_t *registers = context->uc_mcontext.gregs;
    if (registers[REG_RAX] != -EINTR || (uintptr_t)registers[REG_RIP] != call->pc ||
        (uintptr_t)registers[REG_RSP] != call->sp ||
        (uintptr_t)registers[REG_RDI] != call->arguments[0] ||
        (uintptr_t)registers[REG_RSI] != call->arguments[1])
        return;
    registers[REG_RAX] = (greg_t)call->number;
    registers[REG_RIP] -= 2;
}

#endif
