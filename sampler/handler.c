/* The signal handler: tells our signals from the host's, and takes a sample for each of ours. */
#include <errno.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "base/arch.h"
#include "sampler/state.h"

/* In si_errno, so that a handler that chains back to us does not go round for ever. */
#define PASSED_ON 0x737776

/* After a capture, the host runs for at least this many times as long. */
#define HOST_SHARE 2

SIGNAL_SAFE_TLS struct swvi_sampler_tls swvi_sampler_tls;
_Atomic(struct swvi_run_state *) swvi_current_run;
_Atomic(struct swvi_thread *) swvi_threads;
atomic_bool swvi_signal_seen;

/* A new action goes into the next slot, so a handler that is reading one sees all of it. */
static struct sigaction host_actions[8];
static _Atomic unsigned host_action_slots, host_action_index;

struct event {
    struct swvi_thread *self;
    const siginfo_t *info;
    ucontext_t *context;
};

void swvi_swap_host_action(const struct sigaction *action, struct sigaction *old)
{
    unsigned index = host_action_index;
    if (action) {
        unsigned next = ++host_action_slots % ARRAY_LENGTH(host_actions);
        host_actions[next] = *action;
        index = atomic_exchange(&host_action_index, next);
    }
    if (old)
        *old = host_actions[index];
}

static NOINLINE void pass_to_host(int signal, siginfo_t *info, ucontext_t *context)
{
    const struct sigaction *action = &host_actions[host_action_index];
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN ||
        info->si_errno == PASSED_ON)
        return;
    info->si_errno = PASSED_ON;
    static const struct sigaction default_action;
    if ((unsigned)action->sa_flags & SA_RESETHAND)
        swvi_swap_host_action(&default_action, NULL);

    uint64_t mask = context->uc_sigmask.__val[0] | action->sa_mask.__val[0];
    if (!(action->sa_flags & SA_NODEFER))
        mask |= (uint64_t)1 << (signal - 1);
    swvi_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask, 0, 0);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(signal, info, context);
    else
        action->sa_handler(signal);
}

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

/* Captures that are slow twice running are spaced out; one slow capture was probably preempted. */
static void sample(struct swvi_run_state *run, const struct event *event, uint64_t weight)
{
    struct swvi_meter *meter = &event->self->meter;
    uint64_t start_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    meter->carried += weight;
    if (start_ns < meter->not_before_ns) {
        meter->put_off += 8;
        if (meter->put_off > 256) /* more than one in nine, for some time */
            swvi_trouble(run, SWV_TROUBLE_SLOW);
        return;
    }
    if (meter->put_off)
        meter->put_off--;
    if (!capture(run, event, start_ns, meter->carried))
        run->desc.ring->lost += meter->carried;
    meter->carried = 0;

    uint64_t end_ns = swvi_clock_ns(CLOCK_MONOTONIC), cost_ns = end_ns - start_ns;
    meter->not_before_ns =
        end_ns + HOST_SHARE * (cost_ns < meter->last_cost_ns ? cost_ns : meter->last_cost_ns);
    meter->last_cost_ns = cost_ns;
}

/*
 * For a thread that another one found. Returning from the handler installs what the context holds.
 * Its first signal may come before its runtime has set up a stack of its own, so wait for another.
 */
static void offer_alternate_stack(const struct event *event)
{
    stack_t *stack = &event->context->uc_stack;
    if (event->self->meter.signals == 2 && (stack->ss_flags & SS_DISABLE))
        *stack =
            (stack_t){.ss_sp = event->self->alternate_stack, .ss_size = THREAD_ALTERNATE_STACK};
}

static void on_signal(struct swvi_run_state *run, const struct event *event)
{
    struct swvi_thread *self = event->self;
    struct swvi_ring *ring = run->desc.ring;
    if (atomic_load_explicit(&ring->closed, memory_order_relaxed)) {
        swvi_clocks_stop(self);
        return;
    }
    uint64_t weight = 1;
    bool from_timer = event->info->si_code == SI_TIMER;
    if (from_timer) {
        weight = swvi_clocks_weigh(run, self, event->info->si_overrun);
        offer_alternate_stack(event);
    } else {
        self->meter.charged++;
    }
    /* Nobody is reading: until somebody does, only the timer runs, to count what is lost. */
    if (!swvi_ring_has_room(ring)) {
        ring->lost += weight;
        swvi_perf_stop(self);
        return;
    }
    if (weight)
        sample(run, event, weight);
    /* For a thread that was expected to be short, or that another one found. */
    if (from_timer)
        swvi_perf_start(run, self);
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

static bool is_ours(const siginfo_t *info)
{
    if (info->si_code == SI_TIMER)
        return is_our_timer(info->si_value.sival_ptr);
    return info->si_code == POLL_IN && info->si_fd + 1 == swvi_sampler_tls.perf_tag;
}

/* The stack that it arrives on may be nearly full, so the work is done on another. */
void swvi_sample_handler(int signal, siginfo_t *info, void *context)
{
    if (!is_ours(info)) {
        pass_to_host(signal, info, context);
        return;
    }
    struct event event = {swvi_sampler_tls.thread, info, context};
    if (event.self && !atomic_load_explicit(&event.self->in_handler, memory_order_relaxed))
        swvi_call_on_stack(&event, on_work_stack, event.self->work_stack + THREAD_WORK_STACK);
}
