#include "cli/attach/filters.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "cli/attach/status.h"
#include "runtime/agent/filter.h"

#define OTHER_WAY "start it under `stackweave record --serve`"

/* A strict mode counts as more filters than can be read. */
static uint64_t count_filters(pid_t tid)
{
    uint64_t mode = swvi_status_number(tid, "Seccomp");
    uint64_t count = mode ? swvi_status_number(tid, "Seccomp_filters") : 0;
    return mode == SECCOMP_MODE_STRICT ? UINT32_MAX : count ? count : mode != 0;
}

/* As many as we have ourselves are those of a container that we share, and we run under them. */
static bool are_our_own(pid_t tid, uint64_t count)
{
    return !count ||
           (count == count_filters(getpid()) && swvi_share_namespace(getpid(), tid, "mnt"));
}

static bool fail_to_read(struct swvi_target *target)
{
    return swvi_target_fail(target, "it has a seccomp filter that might kill it for our system "
                                    "calls; run as root outside any container, so that we can "
                                    "read the filter, or " OTHER_WAY);
}

bool swvi_filters_may_allow(struct swvi_target *target)
{
    struct swvi_ids threads = {0};
    swvi_threads_of(target->pid, &threads);
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < threads.count; i++) {
        uint64_t count = count_filters(threads.items[i]);
        most = count > most ? count : most;
        if (count < least && swvi_is_alive(threads.items[i]))
            least = count;
    }
    free(threads.items);
    if (most > least)
        return swvi_target_fail(target, "some of its threads have seccomp filters of their own, "
                                        "which might kill it for our system calls; " OTHER_WAY);
    bool can_read = geteuid() == 0 && !count_filters(getpid());
    return can_read || are_our_own(swvi_living_thread(target->pid), most) || fail_to_read(target);
}

/* Returns 0, -EPERM if one of them kills, or -EACCES. */
static int read_filters(pid_t tid)
{
    static struct sock_filter steps[BPF_MAXINSNS];
    for (uintptr_t index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, steps);
        if (length < 0)
            return errno == ENOENT && index ? 0 : -EACCES;
        if (!swvi_filter_allows_guest(&(struct sock_fprog){(unsigned short)length, steps}))
            return -EPERM;
    }
}

bool swvi_filters_allow(struct swvi_target *target, pid_t tid)
{
    if (are_our_own(tid, count_filters(tid)))
        return true;
    int error = read_filters(tid);
    if (error == -EPERM)
        return swvi_target_fail(target, "its seccomp filter would kill it for our system calls; "
                                        "allow those, or " OTHER_WAY);
    return !error || fail_to_read(target);
}
