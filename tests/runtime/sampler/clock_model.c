#include "tests/runtime/sampler/clock_model.h"

#include "runtime/sampler/kernel_clock.h"
#include "tests/support/test.h"

#define STEP_NS 10000

/* No clock starts at zero, since the thread has run before it is sampled. */
#define START_NS (25 * TICK_NS)

struct model model;

static struct kernel {
    uint64_t clocks_ns[CPU_EXACT + 1];
    uint64_t expiry_ns, interval_ns; /* of the timer */
    uint64_t perf_count_ns;
    int expiries; /* that the timer's pending signal stands for */
    bool perf_pending;
} kernel;

static enum place last_sampled;

uint64_t swvi_cpu_clock_ns(const struct swvi_thread *thread, enum swvi_cpu_clock clock)
{
    assert_ptr_equal(thread, &model.thread);
    return model.clocks_refused ? 0 : kernel.clocks_ns[clock];
}

int swvi_timer_create(struct swvi_run_state *run, struct swvi_thread *thread)
{
    (void)thread;
    run->timer_count++;
    return 0;
}

int swvi_timer_arm(const struct swvi_thread *thread, uint64_t first_ns, uint64_t period_ns)
{
    (void)thread;
    model.first_expiry_ns = first_ns;
    kernel.expiry_ns = kernel.clocks_ns[CPU_EXACT] + first_ns;
    kernel.interval_ns = period_ns;
    return 0;
}

void swvi_timer_delete(struct swvi_run_state *run, const struct swvi_thread *thread)
{
    (void)thread;
    run->timer_count--;
}

void swvi_perf_start(struct swvi_run_state *run, struct swvi_thread *thread)
{
    thread->meter.perf.is_wanted = run->perf_period_ns != 0;
    thread->meter.perf.is_on = thread->meter.perf.is_wanted && !model.event_is_late;
}

void swvi_perf_stop(struct swvi_thread *thread)
{
    thread->meter.perf.is_wanted = thread->meter.perf.is_on = false;
}

void begin_run(uint64_t period_ns, uint64_t perf_period_ns, uint64_t salt)
{
    static struct swvi_ring ring;
    ring.troubles = 0;
    model = (struct model){.ring = &ring,
                           .run = {.desc.ring = &ring,
                                   .period_ns = period_ns,
                                   .tick_ns = TICK_NS,
                                   .perf_period_ns = perf_period_ns,
                                   .salt = salt}};
    swvi_clocks_forget();
}

void begin_thread(uintptr_t routine)
{
    kernel = (struct kernel){.clocks_ns = {START_NS, START_NS - TICK_NS, START_NS}};
    model.thread.tid++;
    model.thread.routine = routine;
    assert_int_equal(swvi_clocks_start(&model.run, &model.thread, true), 0);
}

static void take_sample(uint64_t weight, enum place place)
{
    if (!weight)
        return;
    model.weight[place] += weight;
    model.samples++;
    model.thread.meter.sample_size = 1;
    last_sampled = place;
}

static void deliver_signals(enum place place)
{
    if (model.signal_blocked)
        return;
    if (kernel.perf_pending)
        take_sample(swvi_clocks_weigh_perf(&model.run, &model.thread), place);
    if (kernel.expiries)
        take_sample(swvi_clocks_weigh(&model.run, &model.thread, kernel.expiries - 1), place);
    kernel.perf_pending = false;
    kernel.expiries = 0;
}

/* The event counts stolen time too, and raises nothing for a period that ends in the kernel. */
static void step_perf_event(enum activity activity)
{
    kernel.perf_count_ns += STEP_NS;
    if (!model.thread.meter.perf.is_wanted || model.event_is_late ||
        kernel.perf_count_ns < model.run.perf_period_ns)
        return;
    kernel.perf_count_ns -= model.run.perf_period_ns;
    kernel.perf_pending |= activity != IN_KERNEL;
}

/* The kernel looks at a CPU timer only when a tick finds the thread running. */
static void step_cpu_clocks(enum activity activity)
{
    uint64_t now_ns = kernel.clocks_ns[CPU_EXACT] += STEP_NS;
    if (now_ns % TICK_NS || model.ticks_miss)
        return;
    kernel.clocks_ns[CPU_TICKS_ALL] += TICK_NS;
    if (activity == IN_USER)
        kernel.clocks_ns[CPU_TICKS_USER] += TICK_NS;
    for (; kernel.interval_ns && kernel.expiry_ns <= now_ns; kernel.expiry_ns += kernel.interval_ns)
        kernel.expiries++;
}

void spend(enum activity activity, double ms, enum place place)
{
    deliver_signals(place);
    for (uint64_t steps = (uint64_t)(ms * NS_PER_MS + 1) / STEP_NS; steps; steps--) {
        step_perf_event(activity);
        if (activity != STOLEN)
            step_cpu_clocks(activity);
        deliver_signals(place);
    }
}

uint64_t end_thread(uint32_t suspect)
{
    uint64_t weight = swvi_clocks_settle(&model.run, &model.thread, suspect);
    model.weight[last_sampled] += weight;
    swvi_clocks_stop(&model.run, &model.thread);
    assert_int_equal(model.run.timer_count, 0);
    assert_false(model.thread.meter.perf.is_on);
    return weight;
}
