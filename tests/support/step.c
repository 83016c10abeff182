#include "tests/support/step.h"

#include <signal.h>

/* clang-format off */
#include ARCH_HEADER(tests/support, stepper.h)
/* clang-format on */

static step_fn *callback;
static void *callback_user;
static uintptr_t last_pc;
static volatile size_t steps;
static volatile bool stopping;

static void on_trap(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    stepper_arrive(context);
    if (stopping)
        return;
    do {
        steps++;
        callback(context, callback_user);
        last_pc = *swvi_context_pc(context);
    } while (!stepper_run_one(context));
}

size_t single_step(void (*body)(void *user), step_fn *each_step, void *user)
{
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK}, old;
    callback = each_step;
    callback_user = user;
    steps = last_pc = 0;
    stopping = false;
    sigaction(SIGTRAP, &action, &old);
    stepper_start();
    body(user);
    stopping = true;
    sigaction(SIGTRAP, &old, NULL);
    return steps;
}

uintptr_t step_called_from(const ucontext_t *context)
{
    return last_pc ? stepper_called_from(context, last_pc) : 0;
}

bool step_has_left(const ucontext_t *context, uintptr_t cfa, uintptr_t return_address)
{
    uintptr_t sp = *swvi_context_reg(context, ARCH_SP);
    return cfa < sp || (cfa == sp && stepper_frame_at_sp_is_over(context, last_pc, return_address));
}
