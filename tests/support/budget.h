/* Spending a given amount of CPU time in a way that a sampler is sure to see. */
#ifndef SWV_TESTS_SUPPORT_BUDGET_H
#define SWV_TESTS_SUPPORT_BUDGET_H

#include <stdbool.h>

#include "base/clock.h"

/* The calling thread's CPU time as the kernel's ticks have counted it. */
#define TICK_CLOCK ((clockid_t)-4)

/*
 * Loops for at least this much of the thread's CPU time. Reading the exact clock lets the scheduler
 * preempt the thread between two ticks, so that on a busy machine no tick might find the thread
 * running. The loop therefore reads the ticks' own clock until it is within 8 ms of its end.
 */
#define FOR_CPU_MS(ms) for (struct budget budget = budget_of(ms); !is_spent(&budget);)

struct budget {
    double ticks_end_ms, end_ms;
};

static inline double clock_ms(clockid_t clock)
{
    return (double)swvi_clock_ns(clock) / NS_PER_MS;
}

static inline struct budget budget_of(double ms)
{
    return (struct budget){clock_ms(TICK_CLOCK) + ms - 8, clock_ms(CLOCK_THREAD_CPUTIME_ID) + ms};
}

static inline bool is_spent(const struct budget *budget)
{
    return clock_ms(TICK_CLOCK) >= budget->ticks_end_ms &&
           clock_ms(CLOCK_THREAD_CPUTIME_ID) >= budget->end_ms;
}

#endif
