/*
 * Keeping each thread's clocks in step with the thread: they run from its start to its end, but for
 * while it blocks our signal. The owner of signals calls these with the list of threads locked.
 */
#include <errno.h>

#include "runtime/sampler/kernel_clock.h"
#include "runtime/sampler/off_cpu.h"

/* While a thread is being adopted: its id, if the recorder has seen that it can be signalled. */
static pid_t found_by_recorder;

/* The time since its last sample goes to that sample's stack, as a timer's overruns do. */
/*
 * Many programs block our signal for microseconds, or only to sleep. That is a trouble once it has
 * cost a period. A process may be killed at any time, so the ring shows who is blocking it now.
 */
static void note_blocking(struct swvi_run_state *run, struct swvi_thread *thread, bool blocks)
{
    uint64_t since_ns = thread->meter.blocked_at_ns;
    if (blocks == (since_ns != 0))
        return;
    uint64_t now_ns = 1 + swvi_cpu_clock_ns(thread, CPU_EXACT);
    thread->meter.blocked_at_ns = blocks ? now_ns : 0;
    if (!blocks && now_ns > since_ns && (run->blocked_ns += now_ns - since_ns) >= run->period_ns)
        swvi_trouble(run, SWV_TROUBLE_BLOCKED);
    run->desc.ring->blocking += blocks ? 1 : -1;
}

void swvi_thread_finish(struct swvi_run_state *run, struct swvi_thread *thread, uint32_t suspect)
{
    note_blocking(run, thread, false);
    if (thread->meter.paused)
        suspect = SWV_TROUBLE_BLOCKED;
    bool is_dormant = run->desc.ring->dormant || thread->meter.dormant_ns;
    uint64_t weight =
        is_dormant ? 0 : thread->meter.carried + swvi_clocks_settle(run, thread, suspect);
    if (weight && !swvi_sample_repeat(run, thread, weight))
        run->desc.ring->lost += weight;
    swvi_account_close(run, thread);
    swvi_clocks_stop(run, thread);
    swvi_perf_leave_slot(thread);
    thread->meter = (struct swvi_meter){0};
}

static bool provide_memory(const struct swvi_run_state *run, struct swvi_thread *thread)
{
    uint32_t depth = run->desc.sampling.max_depth;
    size_t bytes = SAMPLE_BYTES(depth);
    if (thread->sample_room < bytes) {
        if (thread->sample)
            swvi_threads_unmap(thread->sample, thread->sample_room);
        thread->sample = swvi_threads_map(bytes, 0);
        thread->sample_room = thread->sample ? bytes : 0;
    }
    return thread->sample && swvi_buffers_provide(run->timer_count + 1, BUFFER_BYTES(depth));
}

/* A perf event takes long to open, so a thread that may soon be gone waits for its first tick. */
static bool may_be_brief(const struct swvi_run_state *run, const struct swvi_thread *thread)
{
    return (run->desc.just_forked && thread->tid == run->pid) ||
           swvi_thread_is_likely_short(thread);
}

static int start(struct swvi_run_state *run, struct swvi_thread *thread)
{
    if (!provide_memory(run, thread)) {
        swvi_trouble(run, SWV_TROUBLE_NO_MEMORY);
        return -ENOMEM;
    }
    bool with_perf = !run->desc.ring->dormant && !may_be_brief(run, thread);
    int error = swvi_clocks_start(run, thread, with_perf);
    if (error && error != -EINVAL) /* EINVAL: it has just ended */
        swvi_trouble(run, SWV_TROUBLE_NO_TIMER);
    return error;
}

/*
 * A thread that a scan has found may have blocked our signal past the hooks, or be a raw clone.
 * /proc tells, and is asked again whenever the thread has run for a period. One that sleeps is no
 * trouble.
 */
static bool seems_out_of_reach(const struct swvi_run_state *run, struct swvi_thread_entry *entry)
{
    static char text[TASK_TEXT_BYTES];
    struct swvi_meter *meter = &swvi_thread_of(entry)->meter;
    uint64_t now_ns = swvi_cpu_clock_ns(swvi_thread_of(entry), CPU_EXACT);
    bool asked_before = meter->seen_blocked_ns != 0;
    if (asked_before && now_ns < meter->seen_blocked_ns + run->period_ns)
        return true;
    int error = swvi_thread_check_reachable(entry->tid, text);
    if (error != -EPERM && error != -ENOTSUP)
        return error == -ETIMEDOUT;
    if (asked_before)
        swvi_trouble(run, error == -EPERM ? SWV_TROUBLE_BLOCKED : SWV_TROUBLE_RAW_THREAD);
    meter->seen_blocked_ns = now_ns + 1;
    return true;
}

/* A timer's signal is fixed when it is made. The new one is left paused. */
static bool change_signal(struct swvi_run_state *run, struct swvi_thread *self)
{
    swvi_perf_silence(run, self);
    swvi_clocks_pause(self);
    if (swvi_threads_are_barred)
        return false;
    swvi_clocks_stop(run, self);
    self->uses_spare = !self->uses_spare;
    self->meter.has_timer = swvi_timer_create(run, self) == 0;
    if (!self->meter.has_timer)
        swvi_trouble(run, SWV_TROUBLE_NO_TIMER);
    return self->meter.has_timer;
}

int swvi_thread_changed(struct swvi_thread_entry *entry)
{
    struct swvi_run_state *run = swvi_current_run;
    if (!run || run->desc.ring->closed)
        return 0;
    if (!entry) {
        swvi_trouble(run, SWV_TROUBLE_NO_MEMORY);
        return -ENOMEM;
    }
    struct swvi_thread *thread = swvi_thread_of(entry);
    bool is_caller = entry->tid == SYSTEM(gettid);
    if (entry->tid == run->desc.skipped_tid || (thread->meter.has_timer && !is_caller) ||
        thread->meter.given_up)
        return 0;
    thread->tid = entry->tid;
    thread->routine = entry->routine;
    swvi_perf_take_slot(run, thread);
    if (run->desc.sampling.clock == SWV_CLOCK_WALL) {
        if (entry->routine == run->watcher_routine)
            return 0;
        swvi_account_open(run, thread);
    }
    if (is_caller)
        swvi_sampler_tls.thread = thread;
    bool blocks = entry->blocks_sigurg && !entry->takes_spare;
    note_blocking(run, thread, blocks);
    if (blocks) {
        swvi_perf_silence(run, thread);
        swvi_clocks_pause(thread);
    } else if (thread->meter.has_timer) {
        if (thread->uses_spare == entry->takes_spare || change_signal(run, thread))
            swvi_clocks_resume(run, thread);
    } else if (!swvi_threads_are_barred &&
               (is_caller || entry->tid == found_by_recorder || !seems_out_of_reach(run, entry))) {
        thread->uses_spare = entry->takes_spare;
        return start(run, thread);
    } else {
        swvi_perf_leave_slot(thread); /* so that the recorder keeps an eye on it */
    }
    return 0;
}

void swvi_thread_ended(struct swvi_thread_entry *entry)
{
    struct swvi_thread *thread = swvi_thread_of(entry);
    if (swvi_current_run)
        swvi_thread_finish(swvi_current_run, thread, 0);
    thread->in_handler = false;
    if (swvi_sampler_tls.thread == thread)
        swvi_sampler_tls.thread = NULL;
}

static void adopt_stranger(pid_t tid)
{
    found_by_recorder = tid;
    if (tid > 0)
        swvi_threads_adopt(tid);
    found_by_recorder = 0;
}

/* The end of a thread that another C library started is not announced to ours. */
void swvi_adopt_strangers(pid_t tid)
{
    swvi_threads_lock();
    struct swvi_run_state *run = swvi_current_run;
    if (run && run->desc.has_recorder && !swvi_threads_are_barred) {
        run->has_adopted = true;
        swvi_threads_forget_dead(false);
        adopt_stranger(tid);
        for (size_t i = 0; i < EVENT_STRANGERS; i++)
            adopt_stranger(atomic_exchange(&run->desc.ring->events.strangers[i], 0));
    }
    swvi_threads_unlock();
}
