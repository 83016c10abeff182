/* The frame that the kernel builds for a signal: a return address, the context, and then the rest.
 */
#ifndef SWV_RUNTIME_SIGNALS_X86_64_FRAME_H
#define SWV_RUNTIME_SIGNALS_X86_64_FRAME_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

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

#endif
