/*
 * Starts and stops a thread's clocks, and decides how many sampling periods each signal weighs.
 *
 * The measure is the thread's exact CPU clock. A period is "due" once that clock has passed its
 * end, "charged" once a signal has taken it as weight, and "owed" while it is due but not charged.
 *
 * Two sources raise signals. A CPU timer sees all of a thread's time, but fires only on the
 * kernel's tick, which comes 100 to 1000 times a second. A perf event fires at any rate, but in
 * user code alone. A thread that has only the timer is charged all that it owes at each tick. Above
 * the tick rate both sources run: each perf signal weighs one period, and a tick that lands in the
 * kernel takes the periods that the perf event has passed over.
 */
#include "runtime/sampler/kernel_clock.h"
#include "runtime/sampler/state.h"

/* The first tick must raise a signal, but the call that arms the timer must not. */
#define FIRST_EXPIRY_NS 20000

/* A host may open our signal for only microseconds at a time. Any tick in such a span must fire. */
#define RESUMED_EXPIRY_NS 1

/*
 * Perf signals can come faster than periods fall due: the event's period may be a little short, and
 * the event runs on while a hypervisor has taken the CPU away, which the CPU clock does not.
 * Reading that clock costs a system call. So each perf signal is checked against it only for a
 * thread's first periods, when one period too many would be a large error. Later, every few ticks
 * suffice.
 */
#define PERIODS_CHECKED_SINGLY 128
#define TICKS_BETWEEN_CHECKS 8

/*
 * What is known of the threads that began in one start routine. A thread can end before any signal
 * reaches it, and then has no stack to charge. Threads with the same start routine probably do the
 * same work, so the next of them that is sampled takes those periods.
 */
struct routine_history {
    _Atomic uintptr_t routine;  /* 0 while the slot is free */
    _Atomic uint64_t unsampled; /* the periods of threads that ended with no sample */
    atomic_bool short_lived;    /* the last thread to end ran for one period at most */
};

static struct routine_history histories[256];

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t periods_in_ticks(const struct swvi_run_state *run, uint64_t ticks)
{
    return ticks * run->tick_ns / run->period_ns;
}

/* Finds or claims the slot. Returns NULL if the routine is unknown, or the table is full. */
static struct routine_history *history_of(const struct swvi_thread *thread)
{
    if (!thread->routine)
        return NULL;
    uint64_t start = swvi_hash(0, thread->routine);
    for (size_t i = 0; i < ARRAY_LENGTH(histories); i++) {
        struct routine_history *history = &histories[(start + i) % ARRAY_LENGTH(histories)];
        uintptr_t owner = history->routine;
        if (!owner && atomic_compare_exchange_strong(&history->routine, &owner, thread->routine))
            return history;
        if (owner == thread->routine)
            return history;
    }
    return NULL;
}

/* The share is capped, so that no one stack stands for a great many threads. */
static uint64_t take_unsampled(const struct swvi_run_state *run, const struct swvi_thread *thread)
{
    struct routine_history *history = history_of(thread);
    if (!history)
        return 0;
    uint64_t all = atomic_exchange(&history->unsampled, 0);
    uint64_t taken = smaller(all, 1 + periods_in_ticks(run, 8));
    atomic_fetch_add(&history->unsampled, all - taken);
    return taken;
}

void swvi_clocks_forget(void)
{
    /* Reading first spares a child of fork the copy of a page that holds nothing. */
    for (size_t i = 0; i < ARRAY_LENGTH(histories); i++)
        if (histories[i].unsampled)
            histories[i].unsampled = 0;
}

bool swvi_thread_is_likely_short(const struct swvi_thread *thread)
{
    const struct routine_history *history = history_of(thread);
    return history && history->short_lived;
}

/* The user and system time that the kernel's ticks have counted since the last call. */
static struct swvi_tick_times new_ticks(struct swvi_thread *thread)
{
    struct swvi_tick_times *last = &thread->meter.ticks, added = {0};
    uint64_t all = swvi_cpu_clock_ns(thread, CPU_TICKS_ALL);
    uint64_t user = swvi_cpu_clock_ns(thread, CPU_TICKS_USER);
    if (user > last->user_ns)
        added.user_ns = user - last->user_ns;
    if (all > user + last->system_ns)
        added.system_ns = all - user - last->system_ns;
    last->user_ns += added.user_ns;
    last->system_ns += added.system_ns;
    return added;
}

int swvi_clocks_start(struct swvi_run_state *run, struct swvi_thread *thread, bool with_perf)
{
    /*
     * The thread starts at a random point of its first period. A thread that runs for a third of a
     * period then owes a whole one in a third of all cases, which is right on average.
     */
    uint64_t phase_ns = swvi_hash(run->salt, (uint64_t)thread->tid) % run->period_ns;
    thread->meter =
        (struct swvi_meter){.has_account = thread->meter.has_account,
                            .origin_ns = swvi_cpu_clock_ns(thread, CPU_EXACT) - phase_ns,
                            .phase_ns = phase_ns};
    new_ticks(thread);

    int error = swvi_timer_create(run, thread);
    if (error)
        return error;
    if (with_perf)
        swvi_perf_start(run, thread);
    atomic_thread_fence(memory_order_release); /* the handler takes the meter over from here */
    thread->meter.has_timer = true;
    return swvi_timer_arm(thread, FIRST_EXPIRY_NS, run->period_ns);
}

void swvi_clocks_stop(struct swvi_run_state *run, struct swvi_thread *thread)
{
    swvi_perf_stop(thread);
    if (!thread->meter.has_timer)
        return;
    swvi_timer_delete(run, thread);
    thread->meter.has_timer = false;
}

void swvi_clocks_pause(struct swvi_thread *self)
{
    struct swvi_meter *meter = &self->meter;
    if (!meter->has_timer || meter->paused)
        return;
    swvi_timer_arm(self, 0, 0);
    swvi_perf_stop(self);
    meter->paused = true;
    meter->paused_at_ns = swvi_cpu_clock_ns(self, CPU_EXACT);
}

void swvi_clocks_resume(const struct swvi_run_state *run, struct swvi_thread *self)
{
    struct swvi_meter *meter = &self->meter;
    if (!meter->paused)
        return;
    meter->paused = false;
    meter->origin_ns += swvi_cpu_clock_ns(self, CPU_EXACT) - meter->paused_at_ns;
    new_ticks(self);
    swvi_timer_arm(self, RESUMED_EXPIRY_NS, run->period_ns);
}

static uint64_t owed_since(const struct swvi_run_state *run, const struct swvi_thread *thread,
                           uint64_t origin_ns, uint64_t if_unreadable)
{
    uint64_t now = swvi_cpu_clock_ns(thread, CPU_EXACT);
    if (!now)
        return if_unreadable;
    uint64_t due = (now - origin_ns) / run->period_ns;
    return due > thread->meter.charged ? due - thread->meter.charged : 0;
}

static uint64_t periods_owed(const struct swvi_run_state *run, const struct swvi_thread *thread,
                             uint64_t if_unreadable)
{
    return owed_since(run, thread, thread->meter.origin_ns, if_unreadable);
}

/*
 * The periods for which the perf event raised no signal. The event counts from the thread's start,
 * without the random phase, so the signal for the newest owed period may still be to come. That
 * period is left for its signal, unless the thread has no sample yet: if such a thread ended first,
 * it would have no stack to charge.
 */
static uint64_t periods_passed_over(const struct swvi_run_state *run,
                                    const struct swvi_thread *thread)
{
    const struct swvi_meter *meter = &thread->meter;
    return owed_since(run, thread, meter->origin_ns + (meter->sample_size ? meter->phase_ns : 0),
                      0);
}

/* Counts the perf signals that came too early. The period that has begun may be charged already. */
static void check_perf_lead(const struct swvi_run_state *run, struct swvi_thread *self)
{
    struct swvi_meter *meter = &self->meter;
    uint64_t now = swvi_cpu_clock_ns(self, CPU_EXACT);
    uint64_t begun = (now - meter->origin_ns) / run->period_ns + 1;
    meter->perf.ahead = now && meter->charged > begun ? meter->charged - begun : 0;
}

uint64_t swvi_clocks_weigh_perf(const struct swvi_run_state *run, struct swvi_thread *self)
{
    /* The recorder's event begins and ends a little late. Outside it, signals weigh as ticks do. */
    if (!self->meter.perf.is_on) {
        uint64_t owed = periods_owed(run, self, 0);
        self->meter.perf.is_on = self->meter.perf.is_wanted;
        self->meter.charged += owed;
        return owed;
    }
    if (self->meter.charged < PERIODS_CHECKED_SINGLY && !periods_owed(run, self, 1))
        return 0;
    if (self->meter.perf.ahead) {
        self->meter.perf.ahead--;
        return 0;
    }
    self->meter.charged++;
    return 1;
}

/*
 * The handler runs with its signal blocked, so the perf signals of a long capture merge into one.
 * If the other periods stayed owed, the next tick in the kernel would take them for system time,
 * and charge them to a stack that merely made a system call.
 */
uint64_t swvi_clocks_weigh_capture(const struct swvi_run_state *run, struct swvi_thread *self,
                                   uint64_t cost_ns)
{
    if (!self->meter.perf.is_on || cost_ns < 2 * run->period_ns)
        return 0;
    uint64_t owed = smaller(periods_owed(run, self, 0), cost_ns / run->period_ns);
    uint64_t merged = owed ? owed - 1 : 0; /* the signal that is pending weighs the last one */
    self->meter.charged += merged;
    return merged;
}

/*
 * If many ticks found the thread in user code and none of them led to a signal, then the thread had
 * the signal blocked. It may have been anywhere meanwhile, so no stack can be charged for that
 * time.
 */
static bool was_blocked(const struct swvi_run_state *run, struct swvi_tick_times added)
{
    bool blocked = added.user_ns > run->period_ns + 8 * run->tick_ns;
    if (blocked)
        swvi_trouble(run, SWV_TROUBLE_BLOCKED);
    return blocked;
}

/*
 * Brief system calls that no tick has met also leave periods owed. A tick in the kernel takes only
 * four ticks' worth of those beyond its own system time, so that they spread over several stacks.
 */
static uint64_t system_periods(const struct swvi_run_state *run, const struct swvi_thread *self,
                               uint64_t system_ns)
{
    return smaller(periods_passed_over(run, self), (system_ns + 4 * run->tick_ns) / run->period_ns);
}

uint64_t swvi_clocks_weigh(struct swvi_run_state *run, struct swvi_thread *self, int overruns)
{
    struct swvi_meter *meter = &self->meter;
    uint64_t expiries = 1 + (uint64_t)overruns;
    meter->signals++;

    struct swvi_tick_times added = new_ticks(self);
    if (was_blocked(run, added)) {
        meter->charged += periods_owed(run, self, 0);
        return 0;
    }
    uint64_t weight = 0;
    if (!meter->perf.is_on)
        weight = periods_owed(run, self, expiries);
    else if (added.system_ns)
        weight = system_periods(run, self, added.system_ns);
    else if (meter->signals % TICKS_BETWEEN_CHECKS == 0)
        check_perf_lead(run, self);
    meter->charged += weight;
    return weight + (meter->sample_size ? 0 : take_unsampled(run, self));
}

uint64_t swvi_clocks_settle(struct swvi_run_state *run, struct swvi_thread *thread,
                            uint32_t suspect)
{
    if (!thread->meter.has_timer)
        return 0;
    /* The last sample says little about what the thread did more than three ticks later. */
    uint64_t owed = periods_owed(run, thread, 0), limit = 1 + periods_in_ticks(run, 3);
    if (suspect && owed > limit) {
        swvi_trouble(run, suspect);
        return 0;
    }
    if (owed > limit && was_blocked(run, new_ticks(thread)))
        return 0;
    struct routine_history *history = history_of(thread);
    if (history)
        history->short_lived = thread->meter.charged + owed <= 1;
    owed = smaller(owed, limit);
    if (thread->meter.sample_size)
        return owed + take_unsampled(run, thread);
    if (history)
        history->unsampled += owed;
    return 0;
}
