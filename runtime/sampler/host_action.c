/* The host's own action for our signal, which gets every such signal that is not ours. */
#include <errno.h>
#include <sys/syscall.h>

#include "base/arch.h"
#include "runtime/sampler/go.h"
#include "runtime/sampler/state.h"

/* In si_errno, so that a handler that chains back to us does not go round for ever. */
#define PASSED_ON 0x737776

/* A new action goes into the next slot, so a handler that is reading one sees all of it. */
static struct sigaction actions[8];
static _Atomic unsigned slots_used, current;

atomic_bool swvi_host_takes_ours;

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void keep(const struct sigaction *action, struct sigaction *old)
{
    unsigned index = current;
    if (action) {
        unsigned next = ++slots_used % ARRAY_LENGTH(actions);
        actions[next] = *action;
        swvi_host_takes_ours = has_handler(action) && swvi_is_go((uintptr_t)action->sa_handler);
        index = atomic_exchange(&current, next);
    }
    if (old)
        *old = actions[index];
}

bool swvi_handler_is_installed(void)
{
    struct sigaction action;
    return __sigaction(SAMPLE_SIGNAL, NULL, &action) == 0 &&
           action.sa_sigaction == swvi_sample_handler;
}

/*
 * No other handler may interrupt ours, which runs on a stack that the kernel does not know. Whether
 * calls restart is the host's choice: the CPU clocks raise no signal inside one.
 */
static int install(void)
{
    const struct sigaction *host = &actions[current];
    int restart = has_handler(host) ? host->sa_flags & SA_RESTART : SA_RESTART;
    struct sigaction ours = {.sa_sigaction = swvi_sample_handler,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | restart};
    ours.sa_mask.__val[0] = ASYNC_SIGNALS;
    return __sigaction(SAMPLE_SIGNAL, &ours, NULL) ? -errno : 0;
}

int swvi_handler_install(void)
{
    struct sigaction found;
    if (__sigaction(SAMPLE_SIGNAL, NULL, &found))
        return -errno;
    if (found.sa_sigaction != swvi_sample_handler)
        keep(&found, NULL);
    return install();
}

void swvi_swap_host_action(const struct sigaction *action, struct sigaction *old)
{
    keep(action, old);
    if (action && swvi_handler_is_installed())
        install();
}

void swvi_pass_to_host(int signal, siginfo_t *info, ucontext_t *context)
{
    const struct sigaction *action = &actions[current];
    if (!has_handler(action) || info->si_errno == PASSED_ON)
        return;
    info->si_errno = PASSED_ON;
    static const struct sigaction default_action;
    if ((unsigned)action->sa_flags & SA_RESETHAND)
        keep(&default_action, NULL);

    uint64_t mask = context->uc_sigmask.__val[0] | action->sa_mask.__val[0];
    if (!(action->sa_flags & SA_NODEFER))
        mask |= SIGNAL_BIT(signal);
    swvi_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask, 0, 0);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(signal, info, context);
    else
        action->sa_handler(signal);
}
