/* The perf event that we ask for. */
#ifndef SWV_SAMPLER_PERF_EVENT_H
#define SWV_SAMPLER_PERF_EVENT_H

#include <linux/perf_event.h>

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

#endif
