#include "base/descriptors.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/util.h"

/* What the waiting thread may still use of its stack: the frames of `start` and of clone. */
#define CALLERS_STACK_BYTES 512

/* Until the thread leaves, it shares the descriptors: a copy would hold the host's files open. */
#define THREAD_FLAGS \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_VFORK)

struct call {
    void (*function)(void *);
    void *argument;
    bool was_made;
};

static int run(void *argument)
{
    struct call *call = argument;
    call->was_made = swvi_descriptors_leave();
    if (call->was_made)
        call->function(call->argument);
    return 0;
}

/* CLONE_VFORK makes the caller wait until the thread ends, so the rest of its stack is free. */
static NOINLINE void start(struct call *call)
{
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    uintptr_t stack = (frame - CALLERS_STACK_BYTES) & -(uintptr_t)16;
    clone(run, (void *)stack, THREAD_FLAGS, call);
}

bool swvi_call_with_own_descriptors(void (*function)(void *), void *argument)
{
    if (!swvi_may_make_rare_calls())
        return false;
    struct call call = {function, argument, false};
    uint64_t all = UINT64_MAX, mask;
    int saved_errno = errno;
    swvi_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&mask, sizeof mask, 0, 0);
    start(&call);
    swvi_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask, 0, 0);
    errno = saved_errno;
    return call.was_made;
}

void swvi_call_sparing_descriptors(void (*function)(void *), void *argument)
{
    if (swvi_thread_count() == 1 || !swvi_call_with_own_descriptors(function, argument))
        function(argument);
}

/* The folder has a link for each thread, besides the two that every folder has. */
size_t swvi_thread_count(void)
{
    struct stat status = {0};
    swvi_syscall(SYS_newfstatat, AT_FDCWD, (long)"/proc/self/task", (long)&status, 0, 0, 0);
    return status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}
