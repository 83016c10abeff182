/*
 * A thread's clocks, and what each signal weighs.
 *
 * A CPU timer sees all of a thread's time, but fires only on the kernel's tick. A perf event fires
 * at any rate, but in user code alone. So above the tick rate both run. Each perf signal weighs one
 * period, and a tick that lands in the kernel takes the periods that the perf event has passed
 * over.
 */
#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/arch.h"
#include "runtime/sampler/state.h"

/*
 * The perf event's period may be a little short. It also runs on while a hypervisor has taken the
 * CPU away, and the CPU clock does not. So it is checked against that clock: at every signal while
 * one too many would be a large share of the thread's time, and then now and again.
 */
#define YOUNG_PERIODS 128
#define TICKS_A_CHECK 8

/* The kernel's three CPU clocks of a thread. */
enum cpu_clock {
    TICKS_ALL = 0,
    TICKS_USER = 1,
    EXACT = 2
};

/* What the threads that ran one routine have in common. */
struct kin {
    /* The periods of those that ended with no sample. The next one to be sampled stands for them.
     */
    _Atomic uint64_t unsampled;
    atomic_bool short_lived;
};

static struct kin kin[256];

void swvi_clocks_forget(void)
{
    for (size_t i = 0; i < ARRAY_LENGTH(kin); i++)
        if (kin[i].unsampled)
            kin[i].unsampled = 0;
}

static struct kin *kin_of(const struct swvi_thread *thread)
{
    return &kin[swvi_hash(0, thread->routine) % ARRAY_LENGTH(kin)];
}

bool swvi_thread_is_likely_short(const struct swvi_thread *thread)
{
    return kin_of(thread)->short_lived;
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static clockid_t clock_of(const struct swvi_thread *thread, enum cpu_clock kind)
{
    return (clockid_t)(~(unsigned)thread->tid << 3 | 4U | kind);
}

/* 0 if the thread is gone, or the call is refused. */
static uint64_t cpu_ns(const struct swvi_thread *thread, enum cpu_clock kind)
{
    struct timespec now = {0};
    swvi_syscall(SYS_clock_gettime, clock_of(thread, kind), (long)&now, 0, 0, 0, 0);
    return swvi_to_ns(now);
}

/* What the ticks have added since the last call. */
static struct swvi_tick_times new_ticks(struct swvi_thread *thread)
{
    struct swvi_tick_times *last = &thread->meter.ticks, added = {0};
    uint64_t all = cpu_ns(thread, TICKS_ALL), user = cpu_ns(thread, TICKS_USER);
    if (user > last->user_ns)
        added.user_ns = user - last->user_ns;
    if (all > user + last->system_ns)
        added.system_ns = all - user - last->system_ns;
    last->user_ns += added.user_ns;
    last->system_ns += added.system_ns;
    return added;
}

/* Timers count against a limit that the host needs for its own timers and queued signals. */
static bool may_take_timer(const struct swvi_run_state *run)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    swvi_syscall(SYS_prlimit64, 0, RLIMIT_SIGPENDING, 0, (long)&limit, 0, 0);
    return run->timer_count <= limit.rlim_cur / 4;
}

int swvi_clocks_start(struct swvi_run_state *run, struct swvi_thread *thread, bool with_perf)
{
    struct swvi_meter *meter = &thread->meter;
    bool wall = run->desc.sampling.clock == SWV_CLOCK_WALL;
    if (!may_take_timer(run))
        return -EAGAIN;
    /* A random phase makes the part of a period at a thread's end count right on average. */
    uint64_t phase = swvi_hash(run->salt, (uint64_t)thread->tid) % run->period_ns;
    *meter = (struct swvi_meter){.origin_ns = cpu_ns(thread, EXACT) - phase, .phase_ns = phase};
    new_ticks(thread);

    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SAMPLE_SIGNAL,
                             .sigev_value.sival_ptr = thread,
                             ._sigev_un._tid = thread->tid};
    long error = swvi_syscall(SYS_timer_create, wall ? CLOCK_MONOTONIC : clock_of(thread, EXACT),
                              (long)&event, (long)&meter->timer, 0, 0, 0);
    if (error)
        return (int)error;
    run->timer_count++;
    if (with_perf)
        swvi_perf_start(run, thread);
    atomic_thread_fence(memory_order_release); /* the handler takes the meter over from here */
    meter->has_timer = true;
    /* The first tick must signal, however short the thread's life; but not this very call. */
    struct itimerspec times = {swvi_from_ns(run->period_ns),
                               swvi_from_ns(wall ? run->period_ns - phase : 20000)};
    return (int)swvi_syscall(SYS_timer_settime, meter->timer, 0, (long)&times, 0, 0, 0);
}

void swvi_clocks_stop(struct swvi_run_state *run, struct swvi_thread *thread)
{
    swvi_perf_stop(thread);
    if (!thread->meter.has_timer)
        return;
    swvi_syscall(SYS_timer_delete, thread->meter.timer, 0, 0, 0, 0, 0);
    run->timer_count--;
    thread->meter.has_timer = false;
}

static uint64_t owed_since(const struct swvi_run_state *run, const struct swvi_thread *thread,
                           uint64_t origin_ns, uint64_t otherwise)
{
    uint64_t now = cpu_ns(thread, EXACT);
    if (!now)
        return otherwise;
    uint64_t due = (now - origin_ns) / run->period_ns;
    return due > thread->meter.charged ? due - thread->meter.charged : 0;
}

static uint64_t periods_owed(const struct swvi_run_state *run, const struct swvi_thread *thread,
                             uint64_t otherwise)
{
    return owed_since(run, thread, thread->meter.origin_ns, otherwise);
}

/*
 * The perf event has no random phase, so the newest period that is owed may have its signal still
 * to come. That one is left to it, unless the thread has no sample yet to take it at its end.
 */
static uint64_t periods_passed_over(const struct swvi_run_state *run,
                                    const struct swvi_thread *thread)
{
    const struct swvi_meter *meter = &thread->meter;
    return owed_since(run, thread, meter->origin_ns + (meter->sample_size ? meter->phase_ns : 0),
                      0);
}

static void check_lead(const struct swvi_run_state *run, struct swvi_thread *self)
{
    struct swvi_meter *meter = &self->meter;
    uint64_t now = cpu_ns(self, EXACT), due = (now - meter->origin_ns) / run->period_ns + 1;
    meter->perf.ahead = now && meter->charged > due ? meter->charged - due : 0;
}

uint64_t swvi_clocks_weigh_perf(const struct swvi_run_state *run, struct swvi_thread *self)
{
    if (self->meter.charged < YOUNG_PERIODS && !periods_owed(run, self, 1))
        return 0;
    if (self->meter.perf.ahead) {
        self->meter.perf.ahead--;
        return 0;
    }
    self->meter.charged++;
    return 1;
}

/* Left alone, they would pass for system time, and go to the next stack that makes a call. */
uint64_t swvi_clocks_weigh_capture(const struct swvi_run_state *run, struct swvi_thread *self,
                                   uint64_t cost_ns)
{
    if (!self->meter.perf.page || cost_ns < 2 * run->period_ns)
        return 0;
    uint64_t owed = smaller(periods_owed(run, self, 0), cost_ns / run->period_ns);
    uint64_t merged = owed ? owed - 1 : 0; /* one signal is pending */
    self->meter.charged += merged;
    return merged;
}

/* Ticks that hit user code and raised no signal: that time does not belong to the present stack. */
static bool was_blocked(const struct swvi_run_state *run, struct swvi_tick_times added)
{
    bool blocked = added.user_ns > run->period_ns + 8 * run->tick_ns;
    if (blocked)
        swvi_trouble(run, SWV_TROUBLE_BLOCKED);
    return blocked;
}

static uint64_t take_unsampled(const struct swvi_run_state *run, const struct swvi_thread *thread)
{
    uint64_t all = atomic_exchange(&kin_of(thread)->unsampled, 0);
    uint64_t taken = smaller(all, 1 + 8 * run->tick_ns / run->period_ns);
    atomic_fetch_add(&kin_of(thread)->unsampled, all - taken);
    return taken;
}

uint64_t swvi_clocks_weigh(struct swvi_run_state *run, struct swvi_thread *self, int overruns)
{
    struct swvi_meter *meter = &self->meter;
    uint64_t expiries = 1 + (uint64_t)overruns;
    meter->signals++;
    if (run->desc.sampling.clock == SWV_CLOCK_WALL)
        return expiries;

    struct swvi_tick_times added = new_ticks(self);
    if (was_blocked(run, added)) {
        meter->charged += periods_owed(run, self, 0);
        return 0;
    }
    uint64_t weight = 0;
    if (!meter->perf.page)
        weight = periods_owed(run, self, expiries);
    else if (added.system_ns)
        weight = smaller(periods_passed_over(run, self),
                         (added.system_ns + 4 * run->tick_ns) / run->period_ns);
    else if (meter->signals % TICKS_A_CHECK == 0)
        check_lead(run, self);
    meter->charged += weight;
    return weight + (meter->sample_size ? 0 : take_unsampled(run, self));
}

uint64_t swvi_clocks_settle(struct swvi_run_state *run, struct swvi_thread *thread,
                            uint32_t suspect)
{
    if (!thread->meter.has_timer || run->desc.sampling.clock == SWV_CLOCK_WALL)
        return 0;
    uint64_t owed = periods_owed(run, thread, 0), limit = 1 + 3 * run->tick_ns / run->period_ns;
    if (suspect && owed > limit) {
        swvi_trouble(run, suspect);
        return 0;
    }
    if (owed > limit && was_blocked(run, new_ticks(thread)))
        return 0;
    if (thread->routine)
        kin_of(thread)->short_lived = thread->meter.charged + owed <= 1;
    owed = smaller(owed, limit);
    if (thread->meter.sample_size)
        return owed + take_unsampled(run, thread);
    if (thread->routine)
        kin_of(thread)->unsampled += owed;
    return 0;
}
