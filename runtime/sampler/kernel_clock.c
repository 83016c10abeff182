/* The system calls behind a thread's CPU clocks and its timer. */
#include "runtime/sampler/kernel_clock.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/arch.h"
#include "base/recovery.h"
#include "runtime/sampler/state.h"

/* A clock's id holds the inverted id of its owner, a bit that says "a thread", and the kind. */
static clockid_t clock_id(const struct swvi_thread *thread, enum swvi_cpu_clock clock)
{
    return (clockid_t)(~(unsigned)thread->tid << 3 | 4U | clock);
}

uint64_t swvi_cpu_clock_ns(const struct swvi_thread *thread, enum swvi_cpu_clock clock)
{
    struct timespec now = {0};
    swvi_syscall(SYS_clock_gettime, clock_id(thread, clock), (long)&now, 0, 0, 0, 0);
    return swvi_to_ns(now);
}

/*
 * Timers count against a limit that the host needs for its own timers and queued signals, and that
 * all of its user's processes share. Only /proc tells their sum. That is slow to ask, so it is
 * asked each time that this process has taken another 256th of the limit. The list of threads is
 * locked.
 */
static bool may_take_timer(const struct swvi_run_state *run)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    swvi_syscall(SYS_prlimit64, 0, RLIMIT_SIGPENDING, 0, (long)&limit, 0, 0);
    if (run->timer_count > limit.rlim_cur / 4)
        return false;
    static char text[TASK_TEXT_BYTES];
    bool is_time_to_ask = (run->timer_count + 1) % (limit.rlim_cur / 256 + 1) == 0;
    return !is_time_to_ask || swvi_thread_is_filtered() ||
           swvi_users_queued_signals(text) <= limit.rlim_cur / 2;
}

int swvi_timer_create(struct swvi_run_state *run, struct swvi_thread *thread)
{
    if (!may_take_timer(run))
        return -EAGAIN;
    clockid_t clock = clock_id(thread, CPU_EXACT);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = swvi_signal_of(thread),
                             .sigev_value.sival_ptr = thread,
                             ._sigev_un._tid = thread->tid};
    long error =
        swvi_syscall(SYS_timer_create, clock, (long)&event, (long)&thread->meter.timer, 0, 0, 0);
    if (!error)
        run->timer_count++;
    return (int)error;
}

int swvi_timer_arm(const struct swvi_thread *thread, uint64_t first_ns, uint64_t period_ns)
{
    struct itimerspec times = {swvi_from_ns(period_ns), swvi_from_ns(first_ns)};
    return (int)swvi_syscall(SYS_timer_settime, thread->meter.timer, 0, (long)&times, 0, 0, 0);
}

void swvi_timer_delete(struct swvi_run_state *run, const struct swvi_thread *thread)
{
    swvi_syscall(SYS_timer_delete, thread->meter.timer, 0, 0, 0, 0, 0);
    run->timer_count--;
}
