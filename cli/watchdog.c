/*
 * The time limit on demangling one symbol. The command reads the files of other programs, and of
 * other users, so a crafted symbol must not hold it up. The signal is borrowed only for that time.
 */
#include "cli/watchdog.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/arch.h"
#include "base/clock.h"
#include "symbols/demangle.h"

#define SIGNAL SIGVTALRM

/* The linker defines these. The demangler lies between them, and the C library does not. */
extern const char __executable_start[], etext[];

/* The command resolves on one thread. */
static struct {
    bool armed;
    timer_t timer;
    struct sigaction action;
    sigset_t mask;
} saved;

/* Inside the C library a lock may be held, so there the next expiry is awaited. */
static void on_expiry(int number, siginfo_t *info, void *context)
{
    (void)number;
    uintptr_t pc = *swvi_context_pc(context);
    if (info->si_code == SI_TIMER && pc >= (uintptr_t)__executable_start && pc < (uintptr_t)etext)
        swvi_demangle_abandon();
}

static void arm(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGNAL};
    event._sigev_un._tid = gettid();
    saved.armed = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &saved.timer) == 0;
    if (!saved.armed)
        return;
    sigaction(SIGNAL, &(struct sigaction){.sa_sigaction = on_expiry, .sa_flags = SA_SIGINFO},
              &saved.action);
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &ours, &saved.mask);
    const struct itimerspec limit = {.it_value.tv_nsec = 100 * NS_PER_MS,
                                     .it_interval.tv_nsec = NS_PER_MS};
    timer_settime(saved.timer, 0, &limit, NULL);
}

/* The signal is still open when the timer goes, so none is left pending for the old action. */
static void disarm(void)
{
    timer_delete(saved.timer);
    pthread_sigmask(SIG_SETMASK, &saved.mask, NULL);
    sigaction(SIGNAL, &saved.action, NULL);
}

static void watch(bool on)
{
    if (on)
        arm();
    else if (saved.armed)
        disarm();
}

void swvi_watchdog_install(void)
{
    swvi_demangle_set_watchdog(watch);
}
