/*
 * We take faults on the alternate stack, but a host's handler that did not ask for that expects
 * the thread's own: it may need the room, or, as Redis does, overwrite every other mapping to test
 * the memory. So the signal is sent again, with the alternate stack off for just that delivery.
 */
#include <errno.h>

#include "base/util.h"
#include "runtime/crash/crash.h"

/* Room for the largest signal frame, and for a handler. */
#define ROOM_NEEDED (16 * 1024)
#define PROBE_STEP 4096

/* The alternate stack that is off, if ss_size is not 0. */
static SIGNAL_SAFE_TLS stack_t suspended;

static bool holds(const stack_t *stack, uintptr_t address)
{
    return address - (uintptr_t)stack->ss_sp < stack->ss_size;
}

/* With an invalid `how`, the call reads the mask and then does nothing. */
static bool has_room(uintptr_t sp)
{
    for (uintptr_t below = sizeof(uint64_t); below < ROOM_NEEDED + PROBE_STEP; below += PROBE_STEP)
        if (SYSTEM(rt_sigprocmask, -1, sp - below, NULL, sizeof(uint64_t)) != -EINVAL)
            return false;
    return true;
}

/* The kernel refuses this on the alternate stack, and some do so in sigreturn too. */
static void switch_off(void *error)
{
    *(long *)error = SYSTEM(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE});
}

bool swvi_redeliver(int number, siginfo_t *info, ucontext_t *context)
{
    uintptr_t sp = *swvi_context_reg(context, ARCH_SP);
    if (!holds(&context->uc_stack, (uintptr_t)__builtin_frame_address(0)) ||
        holds(&context->uc_stack, sp) || (context->uc_sigmask.__val[0] & SIGNAL_BIT(number)) ||
        !swvi_signal_is_handled_by_us(number) || !has_room(sp))
        return false;
    uint64_t mask = swvi_crash_set_mask(UINT64_MAX);
    long error = -EPERM;
    swvi_call_on_stack(&error, switch_off, (void *)((sp - ARCH_RED_ZONE) & -(uintptr_t)16));
    if (error || SYSTEM(rt_tgsigqueueinfo, SYSTEM(getpid), SYSTEM(gettid), number, info) < 0) {
        SYSTEM(sigaltstack, &context->uc_stack);
        swvi_crash_set_mask(mask);
        return false;
    }
    suspended = context->uc_stack;
    context->uc_stack = (stack_t){.ss_flags = SS_DISABLE};
    return true;
}

void swvi_redeliver_finish(ucontext_t *context)
{
    if (!suspended.ss_size)
        return;
    context->uc_stack = suspended;
    suspended.ss_size = 0;
    SYSTEM(sigaltstack, &context->uc_stack);
}
