/*
 * This folder is the one owner of the process's signal actions, signal masks, alternate stacks and
 * list of threads. The sampler, crash reports and fault recovery are its clients.
 *
 * The host must not be able to tell that we are there. So we keep what the host has asked for, give
 * the kernel what the clients need, and make up the difference:
 *
 *   actions.c  The kernel has our one handler. The host's action is kept behind it.
 *   handler.c  That handler offers a signal to the clients, and then hands it to the host.
 *   masks.c    Where the host blocks all signals, the clients' signals stay open.
 *   waits.c    No wait of the host's returns one of our signals, or is ended by one.
 *   sigurg.c   None of our signals swallows one of the host's.
 *   stacks.c   Every thread has an alternate stack, which the host's handlers do not run on.
 *              work_stack.c runs our own work where its loads may fault.
 *   threads.c  The list of threads; births.c follows their starts, ends and forks.
 *   visit.c    Runs a function on another thread; tasks.c reads /proc for it.
 *   service.c  Takes the clients on and off; clients.h and threads.h are what they see.
 *   hooks.c    The calls of libc by which the host asks; rebind.c redirects them for embedders.
 *
 * The signals that we send are SIGURG, or SPARE_SIGNAL. Both are ignored by default, so one that
 * outlives an exec, or the host's reset of its handlers, does no harm.
 */
#ifndef SWV_RUNTIME_SIGNALS_SIGNALS_H
#define SWV_RUNTIME_SIGNALS_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* A set of signals is one word, as the kernel has it. */
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* What the sampler sends to a thread that keeps SIGURG blocked in order to read it: see masks.c. */
#define SPARE_SIGNAL SIGWINCH

#define FAULT_SIGNALS \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE))

#define FATAL_SIGNALS (FAULT_SIGNALS | SIGNAL_BIT(SIGABRT))

/* All but those that an instruction raises, which kill a thread that blocks them. Unlike the set
 * of sigfillset, it has the C library's own signals, for cancellation and setuid. */
#define ASYNC_SIGNALS (~(FAULT_SIGNALS | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS)))

/* glibc lets no host block this one, so a mask with it is glibc's own or our handler's, and passes.
 */
#define PASSING_MASK SIGNAL_BIT(33)

/* Nobody blocks all of these by name. */
#define OBSCURE_SIGNALS (SIGNAL_BIT(SIGXCPU) | SIGNAL_BIT(SIGPWR) | SIGNAL_BIT(SIGSTKFLT))

static inline bool swvi_is_every_signal(uint64_t set)
{
    return (set & OBSCURE_SIGNALS) == OBSCURE_SIGNALS;
}

/* A loop in which `number` is each signal of a set in turn. */
#define FOR_EACH_SIGNAL(number, set)                                                  \
    for (int number = swvi_next_signal(set, 0); (number) < NSIG; /* NOLINT: a name */ \
         (number) = swvi_next_signal(set, number))

static inline int swvi_next_signal(uint64_t set, int after)
{
    uint64_t rest = after < NSIG - 1 ? set >> after : 0;
    return rest ? after + 1 + __builtin_ctzll(rest) : NSIG;
}

/* glibc's sigaction, by the name that neither we nor a sanitizer interpose. */
int __sigaction(int signal, const struct sigaction *action, struct sigaction *old);

#endif
