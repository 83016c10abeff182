/* In the signal handler: tells the sampler's signals from others, and takes a sample for each. */
#include <errno.h>

#include "base/recovery.h"
#include "runtime/sampler/off_cpu.h"
#include "runtime/sampler/perf_event.h"
#include "runtime/sampler/state.h"
#include "runtime/signals/work_stack.h"
#include "weave/owner.h"

/* After a capture, the host runs for at least this many times as long. */
#define HOST_SHARE 2

/* With no beat while a thread runs for this long, the recorder has been killed or stopped. */
#define MAX_QUIET_NS (600 * NS_PER_MS)

#define TICKS_BETWEEN_SWEEPS 256

SIGNAL_SAFE_TLS struct swvi_sampler_tls swvi_sampler_tls;
_Atomic(struct swvi_run_state *) swvi_current_run;
atomic_bool swvi_signal_seen;
atomic_bool swvi_tasks_have_labels;

struct event {
    struct swvi_thread *self;
    const siginfo_t *info;
    ucontext_t *context;
    bool ended_a_wait;
};

static bool capture(struct swvi_run_state *run, const struct event *event, void *buffer,
                    uint64_t now_ns, uint64_t weight)
{
    const struct swvi_sampling *sampling = &run->desc.sampling;
    swv_capture_options options = {.size = sizeof options,
                                   .flags = sampling->capture_flags,
                                   .unwinder = sampling->unwinder,
                                   .max_scan = sampling->max_scan};
    const swv_stack *stack;
    size_t size = SWV_CAPTURE_BYTES(sampling->max_depth);
    struct swvi_sample_parts parts = {.named = &run->desc.ring->named};
    struct swvi_sample_labels *found = NULL;
    if (atomic_load_explicit(&swvi_tasks_have_labels, memory_order_relaxed)) {
        parts.labels = (void *)((char *)buffer + size);
        found = &parts.labels->found;
        found->count = found->size = 0;
    }
    swvi_recovery_recheck();
    int count =
        swvi_owner.capture_sample
            ? swvi_owner.capture_sample(event->context, &options, buffer, size, &stack, &parts)
            : swv_capture(event->context, &options, buffer, size, &stack);
    if (count >= 0 && sampling->interval) {
        run->desc.after_capture(run->desc.ring, stack);
        return true;
    }
    return count >= 0 && swvi_sample_send(run, event->self, stack, found, now_ns, weight);
}

/* Whether the periods in hand wait for a later signal, to spare the host or the reader. */
static bool is_put_off(const struct swvi_run_state *run, struct swvi_meter *meter, uint64_t now_ns,
                       uint32_t least_weight)
{
    if (now_ns < meter->not_before_ns) {
        meter->put_off += 8;
        if (meter->put_off > 256) /* more than one in nine, for some time */
            swvi_trouble(run, SWV_TROUBLE_SLOW);
        return true;
    }
    /* Not a thread's first sample: if the thread ended, no stack could take those periods. */
    if (meter->sample_size && meter->carried < least_weight) {
        swvi_trouble(run, SWV_TROUBLE_BEHIND);
        return true;
    }
    if (meter->put_off)
        meter->put_off--;
    return false;
}

/* Captures that are slow twice running are spaced out; one slow capture was probably preempted. */
static void sample(struct swvi_run_state *run, const struct event *event, uint64_t weight,
                   uint32_t least_weight)
{
    struct swvi_meter *meter = &event->self->meter;
    /* First, so that a sample's time tells whether a VM had been adopted for it. */
    if (run->desc.before_capture)
        run->desc.before_capture(run->desc.ring);
    uint64_t start_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    meter->carried += weight;
    if (is_put_off(run, meter, start_ns, least_weight))
        return;
    /* All are taken only if many threads were preempted in a capture. The next signal tries again.
     */
    struct swvi_buffer *buffer = swvi_buffer_take();
    if (!buffer)
        return;
    if (!capture(run, event, buffer->memory, start_ns, meter->carried))
        run->desc.ring->lost += meter->carried;
    atomic_store_explicit(&buffer->taken, false, memory_order_release);
    if (UNLIKELY(meter->has_account))
        swvi_account_send_queued(run, event->self);

    uint64_t end_ns = swvi_clock_ns(CLOCK_MONOTONIC), cost_ns = end_ns - start_ns;
    uint64_t usual_ns = cost_ns < meter->last_cost_ns ? cost_ns : meter->last_cost_ns;
    meter->carried = swvi_clocks_weigh_capture(run, event->self, usual_ns);
    meter->not_before_ns = end_ns + HOST_SHARE * usual_ns;
    meter->last_cost_ns = cost_ns;
}

static bool recorder_is_away(const struct swvi_run_state *run, struct swvi_meter *meter)
{
    uint32_t beats = atomic_load_explicit(&run->desc.ring->beats, memory_order_relaxed);
    if (beats != meter->beats)
        meter->quiet_ticks = 0;
    meter->beats = beats;
    bool is_silent = meter->quiet_ticks * run->tick_ns >= MAX_QUIET_NS;
    meter->quiet_ticks += !is_silent;
    return run->desc.has_recorder && is_silent;
}

static void on_signal(struct swvi_run_state *run, const struct event *event)
{
    struct swvi_thread *self = event->self;
    struct swvi_ring *ring = run->desc.ring;
    /* The thread blocks the signal past the hooks, so each of its waits would end in this way. */
    if (event->ended_a_wait) {
        self->meter.given_up = true;
        swvi_trouble(run, SWV_TROUBLE_BLOCKED);
        swvi_perf_silence(run, self);
    }
    if (self->meter.given_up || atomic_load_explicit(&ring->closed, memory_order_relaxed)) {
        swvi_clocks_stop(run, self);
        return;
    }
    if (atomic_load_explicit(&ring->dormant, memory_order_acquire)) {
        swvi_dormant_stay(run, self);
        return;
    }
    bool tick = event->info->si_code == SI_TIMER;
    uint64_t weight = self->meter.dormant_ns ? swvi_dormant_wake(run, self)
                      : tick                 ? swvi_clocks_weigh(run, self, event->info->si_overrun)
                                             : swvi_clocks_weigh_perf(run, self);
    uint32_t least_weight = swvi_ring_least_weight(ring);
    bool has_room = least_weight != 0;
    if (!has_room)
        ring->lost += weight;
    else if (weight)
        sample(run, event, weight, least_weight);
    /* While nobody reads, only the timer runs. */
    if (!has_room || (tick && recorder_is_away(run, &self->meter)))
        swvi_perf_stop(self);
    else if (tick)
        swvi_perf_on_tick(run, self, 1 + (uint64_t)event->info->si_overrun);
}

/* Whether the recorder has listed threads to adopt, or it is time to look for dead adopted ones. */
static bool has_strangers(const struct swvi_run_state *run, const struct event *event)
{
    return run->desc.has_recorder && event->info->si_code == SI_TIMER &&
           (run->desc.ring->events.strangers[0] ||
            (run->has_adopted && event->self->meter.signals % TICKS_BETWEEN_SWEEPS == 0));
}

static void take_event(void *argument)
{
    struct event *event = argument;
    int saved_errno = errno;
    if (!atomic_load_explicit(&swvi_signal_seen, memory_order_relaxed))
        swvi_signal_seen = true;
    event->self->in_handler = true;
    struct swvi_run_state *run = swvi_current_run;
    event->ended_a_wait = swvi_signal_ended_a_wait(event->info->si_signo, event->context);
    if (run && event->self->meter.has_timer && !event->self->meter.paused)
        on_signal(run, event);
    bool adopts = run && has_strangers(run, event);
    atomic_store_explicit(&event->self->in_handler, false, memory_order_release);
    if (adopts) /* only now, since the end of a run holds the lock while it waits for handlers */
        swvi_adopt_strangers(0);
    errno = saved_errno;
}

static void on_our_stack(void *argument)
{
    const struct event *event = argument;
    if (event->context->uc_sigmask.__val[0] & FAULT_SIGNALS)
        swvi_call_with_faults_open(take_event, argument);
    else
        take_event(argument);
}

/* A timer's signal carries the address of its thread's state, which may be a dead thread's. */
static bool is_our_timer(const void *value)
{
    if (value && value == swvi_sampler_tls.thread)
        return true;
    struct swvi_thread_entry *entry = swvi_thread_entries;
    while (entry && swvi_thread_of(entry) != value)
        entry = entry->next;
    return entry != NULL;
}

bool swvi_sample_was_sent(const siginfo_t *info)
{
    if (info->si_code == SI_TIMER)
        return is_our_timer(info->si_value.sival_ptr);
    return swvi_perf_sent(info);
}

bool swvi_sample_take(int number, siginfo_t *info, ucontext_t *context)
{
    (void)number;
    if (info->si_code == POLL_HUP) { /* the recorder has found this thread: see event_table.h */
        swvi_adopt_strangers((pid_t)SYSTEM(gettid));
        return true;
    }
    struct swvi_thread_entry *entry = swvi_thread_self();
    /* A timer that is not the entry's is a dead thread's, or a raw clone's that shares the entry.
     */
    if (!entry || (info->si_code == SI_TIMER && info->si_value.sival_ptr != swvi_thread_of(entry)))
        return true;
    struct event event = {swvi_thread_of(entry), info, context, false};
    swvi_sampler_tls.thread = event.self;
    if (!atomic_load_explicit(&event.self->in_handler, memory_order_relaxed))
        swvi_call_on_our_stack(entry, on_our_stack, &event);
    return true;
}
