/*
 * Fault recovery: a faster and safer way for captures to read memory.
 *
 * Without it, a capture makes a system call for each page that it reads off the stack, and one for
 * each address that may be garbage. With it, a capture simply loads, and a handler of SIGSEGV and
 * SIGBUS turns a load that faults into a read that fails. `stackweave record` and `catch` turn it
 * on; a program that embeds the library chooses one of the two ways below. In a sandbox it
 * must, or a VM's frames may be lost: docs/safety.md says when.
 *
 * A capture asks the kernel whether a fault would reach such a handler. It goes back to system
 * calls if either signal is blocked, a handler has been replaced, or the stack has no room. A
 * capture that reads only pages which earlier ones have read asks for the mask alone, in one call,
 * if its thread has asked for the rest within a tenth of a second and no load has faulted since.
 */
#ifndef STACKWEAVE_FAULTS_H
#define STACKWEAVE_FAULTS_H

#include <stackweave/common.h>

SWV_BEGIN_DECLS

/*
 * Puts our handler in front of SIGSEGV and SIGBUS for the life of the process. The host's handlers
 * stay behind ours and get every fault that is not a capture's; with none, a crash ends the process
 * as it would have. So do handlers that the loaded objects set later, by sigaction or signal. One
 * that is set in another way turns recovery off until this is called again.
 *
 * Returns 0, -EAGAIN, -ENOMEM, or -EBUSY if a copy of release 1.0 was loaded first and owns crash
 * reports.
 */
SWV_API int swv_fault_recovery_install(void);

/*
 * For a program that keeps its own handlers: call this first in both, with their three arguments,
 * and return from the handler at once if the result is true. The fault was then a capture's, and
 * the context now resumes at the read's failure. If the result is false, nothing has changed.
 * Signal-safe; it makes no system call and keeps errno.
 */
SWV_API bool swv_fault_recover(int number, const void *siginfo, void *ucontext);

/*
 * Declares that the handlers which SIGSEGV and SIGBUS now have call swv_fault_recover, and so turns
 * recovery on for as long as they stay installed. Call it again after installing others that do.
 * Returns 0, or -EINVAL unless both signals have a handler with SA_SIGINFO and without
 * SA_RESETHAND. Signal-safe.
 */
SWV_API int swv_fault_recovery_declare(void);

SWV_END_DECLS

#endif
