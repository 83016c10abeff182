/* The perf event that we ask for. */
#ifndef SWV_RUNTIME_SAMPLER_PERF_EVENT_H
#define SWV_RUNTIME_SAMPLER_PERF_EVENT_H

#include <linux/perf_event.h>
#include <stdbool.h>

#include "base/clock.h"

/* It fires in user code alone: a signal raised inside poll would end it with EINTR. */
static inline struct perf_event_attr swvi_perf_event(uint64_t period_ns)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = period_ns,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
}

/* Whether at least one expiry in 32 would come at nearly the same time after a tick, for long. */
static inline bool swvi_perf_keeps_step(uint64_t period_ns, uint64_t tick_ns)
{
    uint64_t least_drift_ns = tick_ns / 400;
    for (uint64_t span_ns = tick_ns; span_ns <= 33 * period_ns; span_ns += tick_ns)
        if ((span_ns + least_drift_ns) % period_ns < 2 * least_drift_ns)
            return true;
    return false;
}

/*
 * An expiry that comes while the kernel delivers a tick's signal raises none. At 1000 Hz beside
 * 250 ticks a second, an unlucky thread would so lose every fourth for as long as it ran. A period
 * that is a few thousandths shorter drifts past the ticks instead. It must be under one tick.
 */
static inline uint64_t swvi_perf_period(uint64_t period_ns, uint64_t tick_ns)
{
    while (swvi_perf_keeps_step(period_ns, tick_ns))
        period_ns -= period_ns / 4096;
    return period_ns;
}

#endif
