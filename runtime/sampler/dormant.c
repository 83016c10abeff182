/*
 * A thread whose recorder wants no samples for now. It has no perf event, and its CPU timer runs
 * slowly, only to look whether that has changed. The recorder never sends a signal to wake it,
 * since that would end a wait with EINTR. A CPU timer fires only in a thread that runs.
 */
#include "runtime/sampler/kernel_clock.h"
#include "runtime/sampler/state.h"

#define LOOK_EVERY_NS (12 * NS_PER_MS)

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t interval_ns(const struct swvi_run_state *run)
{
    return run->period_ns > LOOK_EVERY_NS ? run->period_ns : LOOK_EVERY_NS;
}

void swvi_dormant_stay(const struct swvi_run_state *run, struct swvi_thread *self)
{
    struct swvi_meter *meter = &self->meter;
    if (!meter->dormant_ns) {
        swvi_perf_stop(self);
        swvi_timer_arm(self, interval_ns(run), interval_ns(run));
        swvi_clocks_forget();
        meter->carried = meter->sample_size = 0;
    }
    meter->dormant_ns = 1 + swvi_cpu_clock_ns(self, CPU_EXACT);
    /* A VM that is loaded meanwhile must be ready for the first sample. */
    if (run->desc.before_capture)
        run->desc.before_capture(run->desc.ring);
}

/*
 * The recorder woke at some point of the thread's last stretch between two looks. If it woke so
 * recently that the stretch is the longer time, the thread has probably run ever since.
 *
 * Otherwise the point is unknown. This signal is then a sample of the slow timer, and weighs the
 * whole stretch: that makes up for the threads that run too little to look at all. For a thread
 * that runs on, it is half a stretch too much on average, which the next periods pay back.
 */
uint64_t swvi_dormant_wake(const struct swvi_run_state *run, struct swvi_thread *self)
{
    struct swvi_meter *meter = &self->meter;
    uint64_t cpu_ns = swvi_cpu_clock_ns(self, CPU_EXACT);
    uint64_t stretch_ns = smaller(cpu_ns + 1 - meter->dormant_ns, 2 * interval_ns(run));
    uint64_t awake_ns = swvi_clock_ns(CLOCK_MONOTONIC) - run->desc.ring->woken_ns;
    uint64_t ran_ns = smaller(stretch_ns, awake_ns);
    uint64_t weight = (ran_ns + meter->phase_ns) / run->period_ns;

    swvi_clocks_pause(self);
    swvi_clocks_resume(run, self);
    meter->dormant_ns = 0;
    meter->origin_ns = cpu_ns - ran_ns - meter->phase_ns;
    meter->charged = weight + (awake_ns < stretch_ns ? 0 : weight / 2);
    return weight;
}
