/*
 * Opening files without disturbing the host's descriptors. A new descriptor takes the lowest free
 * number, which another thread may have just closed in order to open it again. Signal-safe.
 */
#ifndef SWV_BASE_DESCRIPTORS_H
#define SWV_BASE_DESCRIPTORS_H

#include <errno.h>
#include <linux/close_range.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/arch.h"
#include "base/valgrind.h"

/*
 * Whether the calling thread may make a system call that few programs make. A seccomp filter might
 * kill for it, and Valgrind complains of those that it does not know. An emulator answers EINVAL.
 */
static inline bool swvi_may_make_rare_calls(void)
{
    long filtered = swvi_syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0, 0);
    return (!filtered || filtered == -EINVAL) && !swvi_valgrind(VALGRIND_IS_RUNNING, 0, 0);
}

/* Gives the calling thread an empty descriptor table for the rest of its life, if it may. */
static inline bool swvi_descriptors_leave(void)
{
    return swvi_may_make_rare_calls() &&
           swvi_syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE, 0, 0, 0) == 0;
}

/*
 * Calls the function with an empty descriptor table and all signals blocked. It runs on a thread
 * that lives for that call only, on the caller's stack and with the caller's thread-local data.
 * Returns false, and calls nothing, where swvi_descriptors_leave would fail or no thread can start.
 */
bool swvi_call_with_own_descriptors(void (*function)(void *), void *argument);

/*
 * The same, for work that must be done anyway. The function is called directly if the process has
 * no other thread, or as a last resort; so it must close what it opens.
 */
void swvi_call_sparing_descriptors(void (*function)(void *), void *argument);

/* The number of the process's threads, or 0 if /proc does not tell. It opens nothing. */
size_t swvi_thread_count(void);

#endif
