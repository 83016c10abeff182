/* The frame that the kernel builds for a signal: the details, the context, and a frame record. */
#ifndef SWV_RUNTIME_SIGNALS_AARCH64_FRAME_H
#define SWV_RUNTIME_SIGNALS_AARCH64_FRAME_H

#include <errno.h>

#include "runtime/signals/threads.h"

#define ARCH_FRAME_ALIGNMENT 16

#define ARCH_FLAGS_ADDED_BY_LIBC 0U

/* Whether a handler that was entered with this sp was entered by the kernel. */
static inline bool swvi_frame_is_at(uintptr_t sp, const siginfo_t *info, const ucontext_t *context)
{
    return (uintptr_t)info == sp && (const void *)context == info + 1;
}

/* Corrects the pointer by which a copied frame leads to registers that its context cannot hold. */
__attribute__((no_sanitize_address)) static inline void swvi_frame_was_moved(ucontext_t *copy,
                                                                             uintptr_t distance)
{
    unsigned char *records = copy->uc_mcontext.__reserved;
    for (size_t at = 0; at + sizeof(struct extra_context) <= sizeof copy->uc_mcontext.__reserved;) {
        struct extra_context *record = (struct extra_context *)(records + at);
        if (record->head.magic == EXTRA_MAGIC)
            record->datap += distance;
        if (!record->head.size)
            break;
        at += record->head.size;
    }
}

/* Whether the register for a system call's result holds EINTR. */
static inline bool swvi_frame_has_eintr(const ucontext_t *context)
{
    return (long)context->uc_mcontext.regs[0] == -EINTR;
}

/* If the context is that of this very call failing with EINTR, makes the call start again. */
static inline void swvi_frame_restart_call(ucontext_t *context, const struct swvi_call *call)
{
    mcontext_t *machine = &context->uc_mcontext;
    if ((long)machine->regs[0] != -EINTR || machine->pc != call->pc || machine->sp != call->sp ||
        machine->regs[8] != call->number || machine->regs[1] != call->arguments[1])
        return;
    machine->regs[0] = call->arguments[0];
    machine->pc -= 4;
}

#endif
