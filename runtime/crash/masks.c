/*
 * Servers often start workers with all signals blocked. A fault would then pass by any handler, and
 * a dump could not reach them. So such a thread has ours opened, but for those that the host wants.
 */
#include "base/util.h"
#include "runtime/crash/crash.h"

/* Nobody blocks all of these by name. */
#define UNNAMED_SIGNALS (SIGNAL_BIT(SIGXCPU) | SIGNAL_BIT(SIGPWR) | SIGNAL_BIT(SIGSTKFLT))

/* abort opens its signal itself. */
#define FAULT_SIGNALS (FATAL_SIGNALS & ~SIGNAL_BIT(SIGABRT))

/* What the host has ever passed to signalfd, or to sigwait and its kin. */
static _Atomic uint64_t awaited;

/* What the host blocked in this thread, and we opened. */
static SIGNAL_SAFE_TLS uint64_t opened;

static bool blocks_everything(uint64_t mask)
{
    return (mask & UNNAMED_SIGNALS) == UNNAMED_SIGNALS;
}

static bool has_handler(int number)
{
    return !swvi_signal_is_default(number) && !swvi_signal_is_ignored(number);
}

/* A host with a handler blocks the signal so that the handler runs on another thread. */
static uint64_t free_dump_signals(bool handles_sigurg)
{
    uint64_t signals = handles_sigurg ? 0 : SIGNAL_BIT(SIGURG);
    uint64_t chosen = swvi_crash.settings->signals & ~FATAL_SIGNALS;
    for (int number = 1; number < NSIG; number++)
        if (!has_handler(number))
            signals |= chosen & SIGNAL_BIT(number);
    return signals & ~awaited;
}

void swvi_mask_open(uint64_t creator_opened, bool handles_sigurg)
{
    uint64_t mask = 0;
    SYSTEM(rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    if (!blocks_everything(mask))
        return;
    uint64_t wanted = mask & (FAULT_SIGNALS | free_dump_signals(handles_sigurg));
    opened = wanted | (creator_opened & ~mask);
    SYSTEM(rt_sigprocmask, SIG_UNBLOCK, &wanted, NULL, sizeof wanted);
}

uint64_t swvi_mask_opened(void)
{
    return opened;
}

void swvi_mask_before_wait(const sigset_t *set)
{
    if (set && (set->__val[0] & ~awaited))
        awaited |= set->__val[0];
}

bool swvi_mask_give_back(int number, siginfo_t *info, ucontext_t *context)
{
    uint64_t bit = SIGNAL_BIT(number);
    bool is_fault = (bit & FAULT_SIGNALS) && info->si_code > 0;
    bool wanted = (bit & awaited) || (!(bit & FATAL_SIGNALS) && has_handler(number));
    if (is_fault || !(bit & opened) || !wanted || !blocks_everything(context->uc_sigmask.__val[0]))
        return false;
    SYSTEM(rt_sigprocmask, SIG_BLOCK, &bit, NULL, sizeof bit);
    context->uc_sigmask.__val[0] |= bit;
    opened &= ~bit;
    /* The kernel keeps the sender's details only if we name ourselves, which means the process. */
    long self = SYSTEM(gettid);
    if (info->si_code == SI_TKILL)
        SYSTEM(rt_tgsigqueueinfo, SYSTEM(getpid), self, number, info);
    else
        SYSTEM(rt_sigqueueinfo, self, number, info);
    return true;
}
