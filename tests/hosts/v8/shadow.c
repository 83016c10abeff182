#include "tests/hosts/v8/shadow.h"

#include <stdbool.h>
#include <stdlib.h>

#include "tests/support/step.h"

/* Notes where the innermost call's return address has moved to, if it is still anywhere. */
static bool is_live(struct shadow *shadow, const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    const uintptr_t *sp = (const uintptr_t *)registers[REG_RSP];
    struct shadow_call *call = &shadow->calls[shadow->depth - 1];
    if ((uintptr_t)registers[REG_RIP] == call->return_address && sp > call->slot)
        return false;
    call->is_off_stack = false;
    if (call->slot >= sp && *call->slot == call->return_address)
        return true;
    call->was_popped |= sp == call->slot + 1;
    /* V8 10 leaves an exit by copying it to rcx, moving sp, and then "push rcx". */
    call->was_popped |= *(const uint8_t *)registers[REG_RIP] == 0x51;
    for (const uintptr_t *slot = sp; shadow->depth > 1 && slot < call[-1].slot; slot++) {
        if (*slot == call->return_address) {
            call->slot = slot;
            return true;
        }
    }
    call->is_off_stack = true;
    for (int reg = REG_R8; call->was_popped && reg < REG_RSP; reg++)
        if ((uintptr_t)registers[reg] == call->return_address)
            return shadow->depth == 1 || sp <= call[-1].slot;
    return false;
}

void shadow_step(struct shadow *shadow, const ucontext_t *context)
{
    const uintptr_t *sp = (const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
    uintptr_t called_from = step_called_from(context);
    if (called_from) {
        /* No call is made with a return address in a register, so that one was dropped. */
        while (shadow->depth && shadow->calls[shadow->depth - 1].is_off_stack)
            shadow->depth--;
        if (shadow->depth == SHADOW_DEPTH)
            abort();
        shadow->calls[shadow->depth++] =
            (struct shadow_call){.slot = sp, .return_address = called_from};
    }
    while (shadow->depth && !is_live(shadow, context))
        shadow->depth--;
    /* Deoptimisation replaces the return addresses of frames further out. */
    for (size_t i = 0; i + 1 < shadow->depth; i++)
        if (shadow->calls[i].slot > shadow->calls[shadow->depth - 1].slot)
            shadow->calls[i].return_address = *shadow->calls[i].slot;
}
