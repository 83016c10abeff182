/* The perf event that signals a thread, whether the recorder or the thread's process opens it. */
#ifndef SWV_RUNTIME_SAMPLER_PERF_EVENT_H
#define SWV_RUNTIME_SAMPLER_PERF_EVENT_H

#include <linux/perf_event.h>
#include <signal.h>
#include <stdbool.h>

#include "base/clock.h"

/*
 * A signal carries the number that the event's descriptor had, and nothing else of ours. So every
 * event is set up under this one, which is within a limit of 256. A signal of the host's looks the
 * same only if the host has had F_SETSIG make SIGURG the signal of this very descriptor.
 */
#define PERF_DESCRIPTOR 237

/* POLL_HUP is the code of an event that was to signal once only. */
static inline bool swvi_perf_sent(const siginfo_t *info)
{
    return (info->si_code == POLL_IN || info->si_code == POLL_HUP) &&
           info->si_fd == PERF_DESCRIPTOR;
}

/*
 * The event fires in user code alone, since a signal raised inside poll would end that call with
 * EINTR. It ends when its thread runs another program, which needs Linux 5.13.
 */
static inline struct perf_event_attr swvi_perf_event(uint64_t period_ns)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = period_ns,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .remove_on_exec = 1};
}

/*
 * Opening takes two steps, and the caller must be the only user of its descriptor table. The first
 * step leaves a disabled event in PERF_DESCRIPTOR, and returns 0 or a negative errno value.
 *
 * The second enables the event and closes that descriptor. The event then lives by its first page
 * being mapped, so it counts against no limit on descriptors, and no child inherits it. The result
 * is that page, or NULL. All of these are signal-safe.
 */
int swvi_perf_prepare(pid_t tid, uint64_t period_ns, int signal);
struct perf_event_mmap_page *swvi_perf_enable(bool signal_once);

/* No signal is raised after this has returned. */
void swvi_perf_close(struct perf_event_mmap_page *page);

/*
 * Whether the thread has been switched in so often, since *switches was noted, that it is worth a
 * system call to ask how often it has waited. At each switch the kernel adds 2 to the page's lock.
 */
static inline bool swvi_perf_has_switched(const struct perf_event_mmap_page *page,
                                          uint32_t *switches)
{
    uint32_t now = *(const volatile uint32_t *)&page->lock / 2;
    if (now - *switches < 32)
        return false;
    *switches = now;
    return true;
}

/* Whether at least one expiry in 32 would keep coming at nearly the same time after a tick. */
static inline bool swvi_perf_keeps_step(uint64_t period_ns, uint64_t tick_ns)
{
    uint64_t least_drift_ns = tick_ns / 400;
    for (uint64_t span_ns = tick_ns; span_ns <= 33 * period_ns; span_ns += tick_ns)
        if ((span_ns + least_drift_ns) % period_ns < 2 * least_drift_ns)
            return true;
    return false;
}

/*
 * An expiry that comes while the kernel is delivering a tick's signal raises no signal. At 1000 Hz
 * beside 250 ticks a second, an unlucky thread would lose every fourth signal for as long as it
 * ran. So the event gets a period that is a few thousandths shorter, and drifts past the ticks.
 * `period_ns` must be less than `tick_ns`.
 */
static inline uint64_t swvi_perf_period(uint64_t period_ns, uint64_t tick_ns)
{
    while (swvi_perf_keeps_step(period_ns, tick_ns))
        period_ns -= period_ns / 4096;
    return period_ns;
}

#endif
