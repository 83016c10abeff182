/* The signal handler: tells our signals from the host's, and takes a sample for each of ours. */
#include <errno.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "base/arch.h"
#include "runtime/sampler/state.h"

/* After a capture, the host runs for at least this many times as long. */
#define HOST_SHARE 2

/* glibc keeps this many keys' values in the thread itself: setting one is a plain store. */
#define KEYS_IN_PLACE 32

/* With no beat for this long, the recorder has been killed or stopped. */
#define MAX_QUIET_TICKS 100

SIGNAL_SAFE_TLS struct swvi_sampler_tls swvi_sampler_tls;
_Atomic(struct swvi_run_state *) swvi_current_run;
_Atomic(struct swvi_thread *) swvi_threads;
atomic_bool swvi_signal_seen;

struct event {
    struct swvi_thread *self;
    const siginfo_t *info;
    ucontext_t *context;
};

static bool capture(struct swvi_run_state *run, const struct event *event, uint64_t now_ns,
                    uint64_t weight)
{
    const struct swvi_sampling *sampling = &run->desc.sampling;
    if (run->desc.before_capture)
        run->desc.before_capture(run->desc.ring);
    swv_capture_options options = {.size = sizeof options,
                                   .flags = sampling->capture_flags,
                                   .unwinder = sampling->unwinder,
                                   .max_scan = sampling->max_scan};
    const swv_stack *stack;
    return swv_capture(event->context, &options, event->self->capture_buffer,
                       SWV_CAPTURE_BYTES(sampling->max_depth), &stack) >= 0 &&
           swvi_sample_send(run, event->self, stack, now_ns, weight);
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
    uint64_t start_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    meter->carried += weight;
    if (is_put_off(run, meter, start_ns, least_weight))
        return;
    if (!capture(run, event, start_ns, meter->carried))
        run->desc.ring->lost += meter->carried;

    uint64_t end_ns = swvi_clock_ns(CLOCK_MONOTONIC), cost_ns = end_ns - start_ns;
    uint64_t usual_ns = cost_ns < meter->last_cost_ns ? cost_ns : meter->last_cost_ns;
    meter->carried = swvi_clocks_weigh_capture(run, event->self, usual_ns);
    meter->not_before_ns = end_ns + HOST_SHARE * usual_ns;
    meter->last_cost_ns = cost_ns;
}

/*
 * For a thread that another one found, or that has given up its own. Returning from the handler
 * installs what the context holds. A thread's first tick may come before its runtime has set up a
 * stack of its own, so wait for another.
 */
static void offer_alternate_stack(const struct event *event)
{
    stack_t *stack = &event->context->uc_stack;
    if (event->self->meter.signals >= 2 && (stack->ss_flags & SS_DISABLE))
        *stack = (stack_t){.ss_sp = event->self->alternate_stack, .ss_size = LENT_STACK_BYTES};
}

/* Likewise for a thread that another one found, so that its time after the last sample counts. */
static void ask_for_exit_call(const struct swvi_run_state *run, struct swvi_thread *self)
{
    if (!self->meter.sample_size && run->exit_key < KEYS_IN_PLACE)
        pthread_setspecific(run->exit_key, self);
}

static bool recorder_is_away(const struct swvi_run_state *run, struct swvi_meter *meter)
{
    uint32_t beats = atomic_load_explicit(&run->desc.ring->beats, memory_order_relaxed);
    if (beats != meter->beats)
        meter->quiet_ticks = 0;
    else if (meter->quiet_ticks < MAX_QUIET_TICKS)
        meter->quiet_ticks++;
    meter->beats = beats;
    return run->desc.has_recorder && meter->quiet_ticks == MAX_QUIET_TICKS;
}

/*
 * The signal was blocked, and ppoll or the like has opened it for its wait, which now ends with
 * EINTR. So would each of the thread's waits.
 */
static bool ended_a_wait(const struct event *event)
{
    return event->context->uc_sigmask.__val[0] & SIGNAL_BIT(SAMPLE_SIGNAL);
}

static void on_signal(struct swvi_run_state *run, const struct event *event)
{
    struct swvi_thread *self = event->self;
    struct swvi_ring *ring = run->desc.ring;
    if (ended_a_wait(event) && run->desc.sampling.clock != SWV_CLOCK_WALL) {
        self->meter.given_up = true;
        swvi_trouble(run, SWV_TROUBLE_BLOCKED);
    }
    if (self->meter.given_up || atomic_load_explicit(&ring->closed, memory_order_relaxed)) {
        swvi_clocks_stop(run, self);
        return;
    }
    ask_for_exit_call(run, self);
    bool tick = event->info->si_code == SI_TIMER;
    uint64_t weight = tick ? swvi_clocks_weigh(run, self, event->info->si_overrun)
                           : swvi_clocks_weigh_perf(run, self);
    uint32_t least_weight = swvi_ring_least_weight(ring);
    bool has_room = least_weight != 0;
    if (!has_room)
        ring->lost += weight;
    else if (weight)
        sample(run, event, weight, least_weight);
    if (tick)
        offer_alternate_stack(event);
    /* While nobody reads, only the timer runs. */
    if (!has_room || (tick && recorder_is_away(run, &self->meter)))
        swvi_perf_stop(self);
    else if (tick)
        swvi_perf_on_tick(run, self, 1 + (uint64_t)event->info->si_overrun);
}

static void on_work_stack(void *argument)
{
    const struct event *event = argument;
    int saved_errno = errno;
    if (!atomic_load_explicit(&swvi_signal_seen, memory_order_relaxed))
        swvi_signal_seen = true;
    event->self->in_handler = true;
    struct swvi_run_state *run = swvi_current_run;
    if (run && event->self->meter.has_timer)
        on_signal(run, event);
    atomic_store_explicit(&event->self->in_handler, false, memory_order_release);
    errno = saved_errno;
}

/* Whether a timer's value is one of ours. A thread that another one found learns its own here. */
static bool is_our_timer(const void *value)
{
    if (value && value == swvi_sampler_tls.thread)
        return true;
    struct swvi_thread *thread = swvi_threads;
    while (thread && thread != value)
        thread = thread->next;
    if (thread && thread->tid == swvi_syscall(SYS_gettid, 0, 0, 0, 0, 0, 0))
        swvi_sampler_tls.thread = thread;
    return thread != NULL;
}

/* Likewise: another thread may have started the event. */
static bool is_our_event(int tag)
{
    if (tag == swvi_sampler_tls.perf_tag)
        return true;
    pid_t tid = (pid_t)swvi_syscall(SYS_gettid, 0, 0, 0, 0, 0, 0);
    struct swvi_thread *thread = swvi_threads;
    while (thread && (thread->tid != tid || thread->perf_tag != tag))
        thread = thread->next;
    if (thread) {
        swvi_sampler_tls.thread = thread;
        swvi_sampler_tls.perf_tag = tag;
    }
    return thread != NULL;
}

static bool is_ours(const siginfo_t *info)
{
    if (info->si_code == SI_TIMER)
        return is_our_timer(info->si_value.sival_ptr);
    return info->si_code == POLL_IN && is_our_event(info->si_fd + 1);
}

/* The stack that it arrives on may be nearly full, so the work is done on another. */
void swvi_sample_handler(int signal, siginfo_t *info, void *context)
{
    bool ours = is_ours(info);
    struct event event = {swvi_sampler_tls.thread, info, context};
    if (ours && event.self && !atomic_load_explicit(&event.self->in_handler, memory_order_relaxed))
        swvi_call_on_stack(&event, on_work_stack, event.self->work_stack + THREAD_WORK_STACK);
    if (!ours || swvi_host_takes_ours)
        swvi_pass_to_host(signal, info, context);
}
