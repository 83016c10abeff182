/* Capturing another thread of this process. */
#ifndef STACKWEAVE_THREAD_H
#define STACKWEAVE_THREAD_H

#include <sys/types.h>

#include <stackweave/capture.h>

SWV_BEGIN_DECLS

/*
 * As swv_capture, for the thread whose gettid() is `tid`. It may be the caller, whose stack may
 * then begin with this call. A blocked thread is walked where it lies, and its stack has
 * SWV_STACK_WAITING. A running one captures itself in our handler of SIGURG, at the kernel's next
 * tick. So the callbacks in `options` may run on either thread, and more than once.
 *
 * The signal can end no system call but a wait that unblocks it, such as ppoll. The program's
 * imports of those are redirected, so that they start again; docs/api.md has the exceptions.
 *
 * It gives up after timeout_ms, but finishes a walk that has begun. The buffer is never written
 * after the call. Returns the number of frames, one of swv_capture's errors, or:
 *
 *   -ESRCH      it is no thread of this process, or has ended
 *   -ETIMEDOUT  it neither met a tick nor stayed blocked for long enough
 *   -EPERM      it ran all the while with SIGURG blocked; -ENOTSUP, and a raw clone made it
 *   -EACCES     it was blocked, and /proc does not say where: the process is not dumpable
 *
 * It takes the loader's lock, and waits for that without limit, so it is not signal-safe. While it
 * waits for a running thread, swv_crash_dump_threads gives -EBUSY.
 */
SWV_API int swv_capture_thread(pid_t tid, uint32_t timeout_ms, const swv_capture_options *options,
                               void *buffer, size_t buffer_size, const swv_stack **stack);

SWV_END_DECLS

#endif
