/*
 * Shares our signal with the host. Its handler is kept behind ours. When it blocks all signals it
 * does not mean ours, so that one stays open: otherwise most worker threads would go unsampled.
 */
#include "base/util.h"
#include "runtime/agent/agent.h"

DECLARE_NEXT(sigaction);
DECLARE_NEXT(signal);
DECLARE_NEXT(__sysv_signal);
DECLARE_NEXT(sigaltstack);
DECLARE_NEXT(sigprocmask);
DECLARE_NEXT(pthread_sigmask);
DECLARE_NEXT(sigwait);
DECLARE_NEXT(sigtimedwait);

static SIGNAL_SAFE_TLS bool seems_blocked;

void swvi_agent_signals_init(void)
{
    (void)NEXT(sigaction), (void)NEXT(signal), (void)NEXT(__sysv_signal);
    (void)NEXT(sigaltstack), (void)NEXT(sigprocmask), (void)NEXT(pthread_sigmask);
}

static bool is_shared(int number)
{
    return number == SAMPLE_SIGNAL && swvi_agent_service && swvi_agent_in_own_process();
}

/* Nobody blocks all of these by name. */
static bool is_full(const sigset_t *set)
{
    return sigismember(set, SIGXCPU) && sigismember(set, SIGPWR) && sigismember(set, SIGSTKFLT);
}

/* A host with a handler for ours does mean it. */
static bool blocks_ours_in_passing(const sigset_t *set)
{
    if (!sigismember(set, SAMPLE_SIGNAL) || !is_full(set))
        return false;
    struct sigaction host;
    swvi_agent_service->swap_host_action(NULL, &host);
    return host.sa_handler == SIG_DFL || host.sa_handler == SIG_IGN;
}

static bool is_really_blocked(void)
{
    sigset_t mask;
    return NEXT(pthread_sigmask)(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SAMPLE_SIGNAL);
}

static int change_mask(int (*change)(int, const sigset_t *, sigset_t *), int how,
                       const sigset_t *set, sigset_t *old)
{
    if (!swvi_agent_service)
        return change(how, set, old);
    bool seemed_blocked = seems_blocked, will_seem_blocked = seems_blocked;
    sigset_t real;
    if (set) {
        real = *set;
        bool named = sigismember(set, SAMPLE_SIGNAL);
        if (named || how == SIG_SETMASK)
            will_seem_blocked = how != SIG_UNBLOCK && blocks_ours_in_passing(set);
        /* Leaving it open must never open it: libunwind sets full masks inside our own handler. */
        if (will_seem_blocked && how == SIG_SETMASK && is_really_blocked())
            return change(how, set, old);
        if (will_seem_blocked)
            sigdelset(&real, SAMPLE_SIGNAL);
    }
    int result = change(how, set ? &real : NULL, old);
    if (result != 0)
        return result;
    seems_blocked = will_seem_blocked;
    /* siglongjmp and setcontext put a mask back without our knowledge. */
    if (old && seemed_blocked && is_full(old))
        sigaddset(old, SAMPLE_SIGNAL);
    return 0;
}

bool swvi_agent_seems_blocked(void)
{
    return seems_blocked;
}

void swvi_agent_inherit_mask(bool creator_seems_blocked)
{
    sigset_t mask;
    seems_blocked = creator_seems_blocked;
    if (!swvi_agent_service || NEXT(pthread_sigmask)(SIG_BLOCK, NULL, &mask) != 0 ||
        !blocks_ours_in_passing(&mask))
        return;
    seems_blocked = true;
    sigdelset(&mask, SAMPLE_SIGNAL);
    NEXT(pthread_sigmask)(SIG_SETMASK, &mask, NULL);
}

/*
 * A handler that serves for abort reports a crash and does not recover. It may do anything to the
 * process, as Redis's tests all memory by writing over it, so it runs unsampled.
 */
static void spare_crash_handlers(void)
{
    struct sigaction on_abort, action;
    if (NEXT(sigaction)(SIGABRT, NULL, &on_abort) || on_abort.sa_handler == SIG_DFL ||
        on_abort.sa_handler == SIG_IGN)
        return;
    for (uint64_t left = FATAL_SIGNALS; left; left &= left - 1) {
        int number = __builtin_ctzll(left) + 1;
        if (NEXT(sigaction)(number, NULL, &action) || action.sa_handler != on_abort.sa_handler)
            continue;
        sigaddset(&action.sa_mask, SAMPLE_SIGNAL);
        NEXT(sigaction)(number, &action, NULL);
    }
}

static void after_other_action(int number)
{
    if (swvi_agent_service && (FATAL_SIGNALS & SIGNAL_BIT(number)))
        spare_crash_handlers();
}

/* A thread that has blocked all signals, and now has a handler for ours, does mean it. */
static void swap_action(const struct sigaction *action, struct sigaction *old)
{
    swvi_agent_service->swap_host_action(action, old);
    sigset_t mask;
    if (action && seems_blocked && pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0)
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static sighandler_t set_handler(sighandler_t (*next)(int, sighandler_t), int number,
                                sighandler_t handler, unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags}, old;
    if (is_shared(number))
        swap_action(&action, &old);
    else if ((old.sa_handler = next(number, handler)) != SIG_ERR)
        after_other_action(number);
    return old.sa_handler;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (is_shared(number)) {
        swap_action(action, old);
        return 0;
    }
    int result = NEXT(sigaction)(number, action, old);
    if (result == 0 && action)
        after_other_action(number);
    return result;
}

sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(NEXT(signal), number, handler, SA_RESTART);
}

/* What `signal` is in a program compiled as strict ISO C. */
sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return set_handler(NEXT(__sysv_signal), number, handler, SA_RESETHAND | SA_NODEFER);
}

int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(NEXT(sigprocmask), how, set, old);
}

int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(NEXT(pthread_sigmask), how, set, old);
}

/* A thread that waits for all signals does not mean ours either. */
static sigset_t without_ours(const sigset_t *set)
{
    sigset_t rest = *set;
    if (seems_blocked && is_full(set))
        sigdelset(&rest, SAMPLE_SIGNAL);
    return rest;
}

int sigwait(const sigset_t *set, int *number)
{
    sigset_t rest = without_ours(set);
    return NEXT(sigwait)(&rest, number);
}

int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    sigset_t rest = without_ours(set);
    return NEXT(sigtimedwait)(&rest, info, timeout);
}

int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return sigtimedwait(set, info, NULL);
}

int sigaltstack(const stack_t *stack, stack_t *old)
{
    bool disables = stack && (stack->ss_flags & SS_DISABLE);
    if (swvi_agent_service && stack && !disables && !swvi_holds_signal_frame(stack->ss_size))
        swvi_agent_service->give_up_thread(SWV_TROUBLE_SMALL_STACK);
    int result = NEXT(sigaltstack)(stack, old);
    /* Ours is hidden, so that a host that looks first still sets its own; but not from code on it.
     */
    if (result == 0 && old && old->ss_size == LENT_STACK_BYTES && !(old->ss_flags & SS_ONSTACK))
        *old = (stack_t){.ss_flags = SS_DISABLE};
    if (result == 0 && disables && swvi_agent_service)
        swvi_agent_service->lend_stack();
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
