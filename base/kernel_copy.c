#include "base/kernel_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/probe.h"
#include "base/recovery.h"

/* Set once process_vm_readv has failed with ENOSYS. */
static atomic_bool call_is_missing;

/*
 * Sandboxes often kill a program for process_vm_readv, and nothing tells what a filter will do. So
 * the call is risked only under a filter that the process began with, such as a container's, and
 * only while the process has no other way to read.
 */
static bool filter_may_kill(const struct swvi_kernel_copier *copier)
{
    return copier->filtered && (swvi_recovery_is_on() || !swvi_recovery->began_filtered);
}

/* For qemu-user, which has no process_vm_readv. A write from unreadable memory fails. */
static bool copy_through_pipe(char *to, uintptr_t from, size_t length)
{
    int ends[2] = {-1, -1};
    if (swvi_counted_call(SYS_pipe2, (long)ends, O_CLOEXEC | O_NONBLOCK, 0, 0, 0) < 0)
        return false;
    for (long piece; length; to += piece, from += piece, length -= piece) {
        piece = length < PIPE_BUF ? (long)length : PIPE_BUF;
        if (swvi_counted_call(SYS_write, ends[1], (long)from, piece, 0, 0) != piece ||
            swvi_counted_call(SYS_read, ends[0], (long)to, piece, 0, 0) != piece)
            break;
    }
    swvi_counted_call(SYS_close, ends[0], 0, 0, 0, 0);
    swvi_counted_call(SYS_close, ends[1], 0, 0, 0, 0);
    return length == 0;
}

bool swvi_kernel_copy(struct swvi_kernel_copier *copier, void *to, uintptr_t from, size_t length)
{
    if (!copier->tid) {
        /* By thread, because the process's own id stops working once its first thread has exited.
         */
        copier->tid = (int)swvi_counted_call(SYS_gettid, 0, 0, 0, 0, 0);
        copier->filtered = swvi_thread_is_filtered();
    }
    if (filter_may_kill(copier))
        return false;
    if (copier->filtered || !atomic_load_explicit(&call_is_missing, memory_order_relaxed)) {
        struct iovec local = {to, length}, remote = {(void *)from, length};
        long copied =
            swvi_counted_call(SYS_process_vm_readv, copier->tid, (long)&local, 1, (long)&remote, 1);
        if (copied != -ENOSYS || copier->filtered)
            return (size_t)copied == length;
        call_is_missing = true;
    }
    return copy_through_pipe(to, from, length);
}
