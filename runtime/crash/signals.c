/*
 * Standing in for the host's handlers. The kernel's action has our handler with the host's mask
 * and flags, so that all we must remember fits in one atomic word.
 */
#include "base/util.h"
#include "runtime/crash/altstack.h"
#include "runtime/crash/crash.h"

#define HOST_SIGINFO (UINT64_C(1) << 63)
#define HOST_RESETHAND (UINT64_C(1) << 62)
#define HOST_ONSTACK (UINT64_C(1) << 61)
#define HOST_HANDLER (HOST_ONSTACK - 1)

#define REMEMBERED_FLAGS (SA_SIGINFO | SA_RESETHAND | SA_ONSTACK)

static _Atomic uint64_t host_actions[NSIG];

/* The handlers that a vfork child has lost, and its parent has not. */
static SIGNAL_SAFE_TLS struct child_resets {
    pid_t pid;
    uint64_t signals;
} child_resets;

static uint64_t host_action(int number)
{
    bool reset = (child_resets.signals & SIGNAL_BIT(number)) && child_resets.pid == SYSTEM(getpid);
    return reset ? host_actions[number] & ~HOST_HANDLER : host_actions[number];
}

static void reset_host_handler(int number)
{
    pid_t pid = (pid_t)SYSTEM(getpid);
    if (pid == swvi_crash.pid) {
        host_actions[number] &= ~HOST_HANDLER;
        return;
    }
    if (child_resets.pid != pid)
        child_resets = (struct child_resets){pid, 0};
    child_resets.signals |= SIGNAL_BIT(number);
}

static uint64_t pack(const struct sigaction *action)
{
    return (uintptr_t)action->sa_handler | (action->sa_flags & SA_SIGINFO ? HOST_SIGINFO : 0) |
           (action->sa_flags & SA_RESETHAND ? HOST_RESETHAND : 0) |
           (action->sa_flags & SA_ONSTACK ? HOST_ONSTACK : 0);
}

/* Turns our action into the host's, and leaves any other alone. */
static void unpack(uint64_t host, struct sigaction *action)
{
    if (action->sa_sigaction != swvi_fault_handler)
        return;
    action->sa_handler = (sighandler_t)(host & HOST_HANDLER);
    action->sa_flags =
        (int)((action->sa_flags & ~REMEMBERED_FLAGS) | (host & HOST_SIGINFO ? SA_SIGINFO : 0) |
              (host & HOST_RESETHAND ? SA_RESETHAND : 0) | (host & HOST_ONSTACK ? SA_ONSTACK : 0));
}

static void step_in_front(int number, struct sigaction action)
{
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        action.sa_flags |= SA_RESTART;
    action.sa_sigaction = swvi_fault_handler;
    action.sa_flags = (int)(action.sa_flags & ~REMEMBERED_FLAGS) | SA_SIGINFO | SA_ONSTACK;
    __sigaction(number, &action, NULL);
}

void swvi_signal_adopt(int number)
{
    struct sigaction action;
    if (__sigaction(number, NULL, &action) < 0 || action.sa_sigaction == swvi_fault_handler)
        return;
    host_actions[number] = pack(&action);
    step_in_front(number, action);
}

/* The host's handler may have restored the default by a call that we do not see. */
void swvi_signal_notice_reset(int number)
{
    struct sigaction action;
    if (__sigaction(number, NULL, &action) < 0 || action.sa_handler != SIG_DFL)
        return;
    reset_host_handler(number);
    step_in_front(number, action);
}

static bool uses_altstack(const struct sigaction *action)
{
    return (action->sa_flags & SA_ONSTACK) && action->sa_handler != SIG_DFL &&
           action->sa_handler != SIG_IGN && action->sa_sigaction != swvi_fault_handler;
}

/* A handler for SIGURG is most likely the sampler's. */
void swvi_signal_notice_altstack_users(void)
{
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (number != SIGURG && __sigaction(number, NULL, &action) == 0 && uses_altstack(&action))
            swvi_altstack_expect_host();
}

void swvi_signal_release(int number)
{
    struct sigaction action;
    if (__sigaction(number, NULL, &action) < 0)
        return;
    unpack(host_actions[number], &action);
    __sigaction(number, &action, NULL);
}

uintptr_t swvi_signal_host_handler(int number)
{
    return host_action(number) & HOST_HANDLER;
}

bool swvi_signal_is_handled_by_us(int number)
{
    struct sigaction action;
    return __sigaction(number, NULL, &action) == 0 && action.sa_sigaction == swvi_fault_handler;
}

bool swvi_signal_wants_altstack(int number)
{
    return host_actions[number] & HOST_ONSTACK;
}

bool swvi_signal_is_default(int number)
{
    return swvi_signal_host_handler(number) == (uintptr_t)SIG_DFL;
}

bool swvi_signal_is_ignored(int number)
{
    return swvi_signal_host_handler(number) == (uintptr_t)SIG_IGN;
}

void swvi_signal_call_host(int number, siginfo_t *info, void *context)
{
    uint64_t host = host_action(number);
    uintptr_t handler = host & HOST_HANDLER;
    if (handler == (uintptr_t)SIG_DFL || handler == (uintptr_t)SIG_IGN)
        return;
    if (host & HOST_RESETHAND)
        reset_host_handler(number);
    /* The kernel passes all three to any handler, and some rely on it. */
    ((void (*)(int, siginfo_t *, void *))handler)(number, info, context);
}

static bool is_ours(int number)
{
    return number > 0 && number < NSIG && (swvi_crash.settings->signals & SIGNAL_BIT(number)) &&
           swvi_crash_owns_memory();
}

/* The host's call takes effect as it is, and then we step in front again. */
int swvi_signal_set_action(swvi_sigaction_fn *next, int number, const struct sigaction *action,
                           struct sigaction *old)
{
    if (action && uses_altstack(action) && swvi_crash_owns_memory())
        swvi_altstack_expect_host();
    if (!is_ours(number))
        return next(number, action, old);
    uint64_t host = host_actions[number];
    if (next(number, action, old) < 0)
        return -1;
    if (old)
        unpack(host, old);
    if (action)
        swvi_signal_adopt(number);
    return 0;
}

sighandler_t swvi_signal_set_handler(swvi_signal_fn *next, int number, sighandler_t handler)
{
    if (!is_ours(number))
        return next(number, handler);
    uint64_t host = host_actions[number];
    struct sigaction old = {.sa_handler = next(number, handler)};
    unpack(host, &old);
    swvi_signal_adopt(number);
    return old.sa_handler;
}
