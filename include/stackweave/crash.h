/*
 * Crash reports, and the stacks of all threads on demand. Raw frames are written first, by
 * signal-safe calls alone; then the `stackweave` command runs, and adds names and lines. A terminal
 * gets the raw frames only if that fails.
 */
#ifndef STACKWEAVE_CRASH_H
#define STACKWEAVE_CRASH_H

#include <stackweave/common.h>

SWV_BEGIN_DECLS

enum {
    SWV_CRASH_RAW_ONLY = 1 << 0,     /* start no process, so native frames get no names */
    SWV_CRASH_REPORT_FIRST = 1 << 1, /* report before the host's handler, even if that recovers */
    SWV_CRASH_NO_HOOKS = 1 << 2,     /* redirect no call and signal no thread when installing */
    SWV_CRASH_VM_INTERNALS = 1 << 3  /* do not fold a VM's own calls in the named stack */
};

typedef struct swv_crash_options {
    size_t size;
    uint32_t flags;      /* SWV_CRASH_* */
    int fd;              /* for reports; 0 means stderr */
    int dump_signal;     /* if not 0, this signal calls swv_crash_dump_threads */
    uint32_t timeout_ms; /* for a reader that is stuck, and again for adding names; 5000 */
    const char *command; /* the path of `stackweave`; by default beside the library, or on PATH */
    const char *path;    /* a file that reports are appended to; fd is used if that fails */
} swv_crash_options;

/*
 * Reports SIGSEGV, SIGBUS, SIGILL, SIGFPE and SIGABRT; the process then dies as it would have.
 * The host's own handler runs first, and if it recovers nothing is written.
 *
 * So that a stack overflow can be reported, every thread gets an alternate stack unless it has
 * one. Running threads get it by one SIGURG; a sleep that it interrupts starts again. The calls
 * that loaded objects make to start threads and programs, to handle, block, await or send signals,
 * and to exit are redirected through this library; objects loaded later need another call.
 *
 * options may be NULL. They are copied, and replace those of an earlier call; under `stackweave
 * catch` they add to the command's. Returns 0, -EINVAL (dump_signal is no signal, cannot be caught,
 * is SIGURG or is one of the above), -EBADF, -ENOENT (command is given and cannot be run), open's
 * error for path, which is created now, -ENOMEM or -EAGAIN (no thread-specific key is left).
 */
SWV_API int swv_crash_install(const swv_crash_options *options);

/* Gives the signals back to the host, or to `catch`. Alternate stacks stay until threads end. */
SWV_API void swv_crash_uninstall(void);

/*
 * Gives the calling thread an alternate stack, unless it has one. Only threads that the hooks
 * cannot see need this, as in a static program. Returns 0, -ENOMEM or -EAGAIN.
 */
SWV_API int swv_crash_thread_attach(void);

/*
 * Writes every thread's stack to fd, and returns. It stops each thread briefly with SIGURG, which
 * may end a sleep with EINTR. Names are added if swv_crash_install has found the command. Returns
 * 0, -EBUSY (a dump is under way), -ENOMEM, -ETIMEDOUT (fd stays full), write's error, or open's
 * for /proc/self/task. Signal-safe.
 */
SWV_API int swv_crash_dump_threads(int fd);

SWV_END_DECLS

#endif
