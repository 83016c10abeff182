/* The sigwait calls, which take a signal from the queue whether or not the kernel has it blocked.
 */
#include "runtime/signals/owner.h"

static struct timespec time_left(uint64_t start_ns, const struct timespec *timeout)
{
    struct timespec spent = swvi_from_ns(swvi_clock_ns(CLOCK_MONOTONIC) - start_ns);
    struct timespec left = {timeout->tv_sec - spent.tv_sec, timeout->tv_nsec - spent.tv_nsec};
    if (left.tv_nsec < 0)
        left = (struct timespec){left.tv_sec - 1, left.tv_nsec + (long)NS_PER_SECOND};
    return left.tv_sec < 0 ? (struct timespec){0} : left;
}

int swvi_wait_for_signal(swvi_sigtimedwait_fn *next, const sigset_t *set, siginfo_t *info,
                         const struct timespec *timeout)
{
    swvi_mask_before_wait(set);
    if (!set || !(set->__val[0] & swvi_signals.taken & SIGNAL_BIT(SIGURG)))
        return next(set, info, timeout);
    uint64_t start_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    siginfo_t got;
    int number = next(set, &got, timeout);
    while (number == SIGURG && swvi_sigurg_is_ours(&got)) {
        struct timespec left = timeout ? time_left(start_ns, timeout) : (struct timespec){0};
        number = next(set, &got, timeout ? &left : NULL);
    }
    if (number == SIGURG && swvi_own_entry)
        swvi_sigurg_forget(swvi_own_entry);
    if (number > 0 && info)
        *info = got;
    return number;
}
