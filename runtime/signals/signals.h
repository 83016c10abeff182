/* Signal masks as the kernel has them, for the sampler and the crash handler. Signal-safe. */
#ifndef SWV_RUNTIME_SIGNALS_SIGNALS_H
#define SWV_RUNTIME_SIGNALS_SIGNALS_H

#include <signal.h>
#include <stdint.h>

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

#define FATAL_SIGNALS                                                                     \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
     SIGNAL_BIT(SIGABRT))

/* All but those of faults, which kill a thread that blocks them. Unlike sigfillset's, it has the
 * C library's own signals, for cancellation and setuid. */
#define ASYNC_SIGNALS \
    (~((FATAL_SIGNALS & ~SIGNAL_BIT(SIGABRT)) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS)))

/*
 * The alternate stack that the sampler lends to a thread, on which the host's own handlers may come
 * to run. The odd size tells it from the host's, in any copy of the library.
 */
#define LENT_STACK_BYTES (256U * 1024 - 3 * 16)

/* glibc's sigaction, by the name that neither we nor a sanitizer interpose. */
int __sigaction(int signal, const struct sigaction *action, struct sigaction *old);

#endif
