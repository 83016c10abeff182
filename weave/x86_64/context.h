/* Telling the kernel's contexts from those that getcontext, swapcontext or a program has made. */
#ifndef SWV_WEAVE_X86_64_CONTEXT_H
#define SWV_WEAVE_X86_64_CONTEXT_H

#include <stdbool.h>
#include <ucontext.h>

/* The kernel keeps the floating-point state outside the struct, and it alone stores cs. */
static inline bool swvi_context_is_of_signal(const ucontext_t *context)
{
    const mcontext_t *machine = &context->uc_mcontext;
    return machine->fpregs && machine->fpregs != &context->__fpregs_mem &&
           (machine->gregs[REG_CSGSFS] & 0xffff) == 0x33;
}

#endif
