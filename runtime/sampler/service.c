/* Beginning and ending a run, which is the sampling of one process into one ring. */
#include <errno.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "runtime/sampler/off_cpu.h"
#include "runtime/sampler/perf_event.h"
#include "runtime/sampler/state.h"
#include "runtime/signals/service.h"

#define SAMPLE_BIT SIGNAL_BIT(SAMPLE_SIGNAL)

/* How much CPU time may pass with another's handler in place and no signal passed on to ours. */
#define SIGNAL_TAKEN_AFTER_NS 50000000U

#define CLIENT_CALLS                                                                               \
    .take = swvi_sample_take, .sent = swvi_sample_was_sent, .thread_changed = swvi_thread_changed, \
    .thread_ended = swvi_thread_ended

/* Between runs the sampler stays a client, so that a late signal never reaches the host. */
static const struct swvi_signal_client during_a_run = {.signals = SAMPLE_BIT,
                                                       .keep_open = SAMPLE_BIT,
                                                       .follows_threads = true,
                                                       .before_exit = swvi_accounts_send_all,
                                                       CLIENT_CALLS},
                                       between_runs = {
                                           .signals = SAMPLE_BIT, .is_idle = true, CLIENT_CALLS};

static int set_up_error;
static struct swvi_run_state state;
static uint64_t signal_seen_ns;

/* A child made without the fork handlers has our state, but neither the ring nor the timers. */
static bool running(void)
{
    return swvi_current_run && state.pid == getpid();
}

static bool runs_into(const struct swvi_ring *ring)
{
    return running() && state.desc.ring == ring;
}

static SIGNAL_SAFE_TLS bool blocked_for_fork;

/*
 * A signal would make a long fork start over. The list of threads is not locked: another fork
 * handler may wait for threads to end, and they need that lock.
 */
static void before_fork(void)
{
    blocked_for_fork = swvi_current_run && !(swvi_change_mask(SIG_BLOCK, SAMPLE_BIT) & SAMPLE_BIT);
}

static void after_fork(void)
{
    if (blocked_for_fork)
        swvi_change_mask(SIG_UNBLOCK, SAMPLE_BIT);
}

static void after_fork_in_child(void)
{
    swvi_current_run = NULL;
    for (struct swvi_thread_entry *entry = swvi_thread_entries; entry; entry = entry->next) {
        swvi_thread_of(entry)->meter = (struct swvi_meter){0};
        swvi_thread_of(entry)->in_handler = false;
        swvi_thread_of(entry)->slot = NULL;
    }
    swvi_buffers_after_fork();
    swvi_watcher_after_fork();
    after_fork();
}

static void set_up(void)
{
    set_up_error = -pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* With the list of threads locked. */
static void end_run(void)
{
    uint32_t suspect = swvi_signal_comes_to_us(SAMPLE_SIGNAL) ? 0 : SWV_TROUBLE_SIGNAL_TAKEN;
    swvi_current_run = NULL;
    bool caller_is_sampling = false;
    for (struct swvi_thread_entry *entry = swvi_thread_entries; entry; entry = entry->next) {
        struct swvi_thread *thread = swvi_thread_of(entry);
        while (thread->in_handler && thread != swvi_sampler_tls.thread)
            swvi_nap_us(50);
        caller_is_sampling |= thread->in_handler;
        if (entry->tid)
            swvi_thread_finish(&state, thread, suspect);
    }
    if (!caller_is_sampling)
        swvi_buffers_free();
}

static void end(const struct swvi_ring *ring)
{
    if (!runs_into(ring))
        return;
    swvi_watcher_stop();
    swvi_signals_serve(CLIENT_SAMPLER, &between_runs);
    swvi_threads_lock();
    if (runs_into(ring))
        end_run();
    swvi_threads_unlock();
}

static uint64_t tick_ns(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return swvi_to_ns(tick);
}

static int begin_run(const struct swvi_run_desc *desc)
{
    if (swvi_current_run)
        return -EBUSY;
    state.desc = *desc;
    state.timer_count = 0;
    state.blocked_ns = 0;
    swvi_clocks_forget();
    state.period_ns = NS_PER_SECOND / desc->sampling.hz;
    state.tick_ns = tick_ns();
    state.salt = swvi_hash(state.salt, swvi_clock_ns(CLOCK_MONOTONIC));
    bool use_perf = desc->sampling.clock != SWV_CLOCK_TIMER && !desc->sampling.avoids_perf &&
                    state.period_ns < state.tick_ns;
    state.perf_period_ns = use_perf ? swvi_perf_period(state.period_ns, state.tick_ns) : 0;
    state.pid = getpid();
    signal_seen_ns = swvi_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    state.has_adopted = state.is_unwatched = false;
    state.watcher_routine = (uintptr_t)swvi_watcher_routine;
    swvi_perf_begin_run(&state);
    swvi_current_run = &state;
    return 0;
}

/* A forked child has all that its parent set up. */
static int prepare(const struct swvi_run_desc *desc)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!desc->just_forked) {
        swv_thread_attach();
        swvi_signals_hook_objects();
    }
    int error = swvi_signals_serve(CLIENT_SAMPLER, &during_a_run);
    pthread_once(&once, set_up);
    return error ? error : set_up_error;
}

static int begin(const struct swvi_run_desc *desc)
{
    if (desc->ring->magic != RING_MAGIC)
        return -EPROTO;
    int error = swvi_current_run ? -EBUSY : prepare(desc);
    if (error)
        return error;
    swvi_threads_lock();
    error = begin_run(desc);
    swvi_threads_unlock();
    if (error)
        return error;
    error = desc->skipped_tid == gettid() ? 0 : swvi_threads_add_caller(0);
    if (error) {
        end(desc->ring);
    } else if (!desc->just_forked) {
        swvi_threads_lock();
        swvi_threads_scan();
        swvi_threads_unlock();
    }
    if (!error && desc->sampling.clock == SWV_CLOCK_WALL)
        swvi_watcher_start(&state);
    return error;
}

/* Another's handler may stand in front of ours, as long as it passes our signals on. */
static bool signal_is_taken(void)
{
    bool seen = atomic_exchange(&swvi_signal_seen, false);
    uint64_t now_ns = swvi_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (seen || swvi_signal_comes_to_us(SAMPLE_SIGNAL))
        signal_seen_ns = now_ns;
    return now_ns - signal_seen_ns > SIGNAL_TAKEN_AFTER_NS + 2 * state.period_ns;
}

static void scan(const struct swvi_ring *ring)
{
    if (!runs_into(ring))
        return;
    if (signal_is_taken()) {
        swvi_trouble(&state, SWV_TROUBLE_SIGNAL_TAKEN);
        end(ring);
        return;
    }
    swvi_signals_hook_objects();
    swvi_threads_lock();
    swvi_threads_scan();
    swvi_threads_unlock();
}

/* The thread's new alternate stack needs the hooks, to keep the host's handlers off it. */
static int add_thread(uintptr_t routine)
{
    if (!swvi_current_run)
        swvi_signals_hook_objects();
    return swvi_threads_add_caller(routine);
}

/* The next three are called only by the agent of release 1.0. */
static void give_up_thread(uint32_t trouble)
{
    if (!running())
        return;
    swvi_threads_lock();
    struct swvi_thread *self = swvi_sampler_tls.thread;
    if (self && running()) {
        swvi_thread_finish(&state, self, 0);
        self->meter.given_up = true;
        swvi_trouble(&state, trouble);
    }
    swvi_threads_unlock();
}

static void swap_host_action(const struct sigaction *action, struct sigaction *old)
{
    swvi_signals_owner->set_action(__sigaction, SAMPLE_SIGNAL, action, old);
}

static size_t lend_stack(void)
{
    return swvi_thread_lend_stack();
}

const struct swvi_sampler_service swvi_our_sampler = {.size = sizeof swvi_our_sampler,
                                                      .begin = begin,
                                                      .end = end,
                                                      .scan = scan,
                                                      .add_thread = add_thread,
                                                      .give_up_thread = give_up_thread,
                                                      .swap_host_action = swap_host_action,
                                                      .lend_stack = lend_stack,
                                                      .label_set = swvi_label_set,
                                                      .enable_task_labels = swvi_enable_task_labels,
                                                      .step_aside = swvi_watcher_step_aside,
                                                      .step_back = swvi_watcher_step_back};
