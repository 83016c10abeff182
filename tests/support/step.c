#include "tests/support/step.h"

#include <signal.h>
#include <stdbool.h>

#define TRAP_FLAG 0x100

static step_fn *callback;
static void *callback_user;
static volatile size_t steps;
static volatile enum {
    STARTING,
    STEPPING,
    STOPPING
} phase;

static void on_trap(int signal, siginfo_t *info, void *data)
{
    (void)signal, (void)info;
    ucontext_t *context = data;
    if (phase == STARTING) {
        context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
        phase = STEPPING;
    } else if (phase == STOPPING) {
        context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    } else {
        steps++;
        callback(context, callback_user);
    }
}

size_t single_step(void (*body)(void *user), step_fn *each_step, void *user)
{
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK}, old;
    callback = each_step;
    callback_user = user;
    steps = 0;
    phase = STARTING;
    sigaction(SIGTRAP, &action, &old);
    __asm__ volatile("int3" ::: "memory");
    body(user);
    phase = STOPPING;
    sigaction(SIGTRAP, &old, NULL);
    return steps;
}
