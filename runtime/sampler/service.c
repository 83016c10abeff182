/* Beginning and ending a run, and following threads through their births, deaths and forks. */
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/copies.h"
#include "runtime/sampler/perf_event.h"
#include "runtime/sampler/state.h"

#define SAMPLE_BIT SIGNAL_BIT(SAMPLE_SIGNAL)

/* How much CPU time may pass with another's handler in place and no signal passed on to ours. */
#define SIGNAL_TAKEN_AFTER_NS 50000000U

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t mask_outside_lock;
static int set_up_error;
static struct swvi_run_state state;
static pid_t run_pid;
static uint64_t signal_seen_ns;

/* Returns the mask as it was. Not by the C library, whose calls the agent stands in front of. */
static uint64_t change_mask(int how, uint64_t mask)
{
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, how, &mask, &before, sizeof mask);
    return before;
}

/* With signals blocked: our handler sees no half-made change, and the host's may fork or exit. */
static void lock(void)
{
    uint64_t before = change_mask(SIG_BLOCK, ASYNC_SIGNALS);
    pthread_mutex_lock(&mutex);
    mask_outside_lock = before;
}

static void unlock(void)
{
    uint64_t before = mask_outside_lock;
    pthread_mutex_unlock(&mutex);
    change_mask(SIG_SETMASK, before);
}

/* A child made without the fork handlers has our state, but neither the ring nor the timers. */
static bool running(void)
{
    return swvi_current_run && run_pid == getpid();
}

static bool in_foreign_child(void)
{
    return swvi_current_run && run_pid != getpid();
}

static uint64_t tick_ns(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return swvi_to_ns(tick);
}

static int start_thread(struct swvi_thread *thread, bool with_perf)
{
    if (thread->meter.has_timer || thread->meter.given_up || state.desc.ring->closed ||
        thread->tid == state.desc.skipped_tid)
        return 0;
    int error = swvi_clocks_start(&state, thread, with_perf);
    if (error && error != -EINVAL) /* EINVAL: it has just ended */
        swvi_trouble(&state, SWV_TROUBLE_NO_TIMER);
    return error;
}

/* The time since its last sample goes to that sample's stack, as a timer's overruns do. */
static void finish_thread(struct swvi_thread *thread, uint32_t suspect)
{
    uint64_t weight = thread->meter.carried + swvi_clocks_settle(&state, thread, suspect);
    if (weight && !swvi_sample_repeat(&state, thread, weight))
        state.desc.ring->lost += weight;
    swvi_clocks_stop(&state, thread);
    thread->meter = (struct swvi_meter){0};
}

/* The value may be a dead thread's, if a handler set it after that thread's destructors had run. */
static void on_thread_exit(void *value)
{
    (void)value;
    struct swvi_thread *self = swvi_sampler_tls.thread;
    if (!self || in_foreign_child())
        return;
    lock();
    if (running())
        finish_thread(self, mask_outside_lock & SAMPLE_BIT ? SWV_TROUBLE_BLOCKED : 0);
    stack_t stack, none = {.ss_flags = SS_DISABLE};
    bool stack_in_use = syscall(SYS_sigaltstack, NULL, &stack) == 0 &&
                        stack.ss_sp == self->alternate_stack &&
                        syscall(SYS_sigaltstack, &none, NULL) != 0;
    swvi_sampler_tls.thread = NULL;
    self->in_handler = false;
    if (!stack_in_use)
        swvi_thread_release(self);
    unlock();
}

static SIGNAL_SAFE_TLS bool blocked_for_fork;

/*
 * A signal would make a long fork start over. Our lock is not taken: another fork handler may wait
 * for threads to end, and they need it.
 */
static void before_fork(void)
{
    blocked_for_fork = !(change_mask(SIG_BLOCK, SAMPLE_BIT) & SAMPLE_BIT);
    swvi_perf_before_fork(running());
}

static void after_fork(bool in_child)
{
    swvi_perf_after_fork(in_child);
    if (blocked_for_fork)
        change_mask(SIG_UNBLOCK, SAMPLE_BIT);
}

static void after_fork_in_parent(void)
{
    after_fork(false);
}

static void after_fork_in_child(void)
{
    swvi_current_run = NULL;
    pthread_mutex_init(&mutex, NULL);
    swvi_threads_keep_only(swvi_sampler_tls.thread, gettid());
    after_fork(true);
}

static void set_up(void)
{
    set_up_error = -pthread_key_create(&state.exit_key, on_thread_exit);
    if (!set_up_error)
        set_up_error = -pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* It may allocate, and so comes before the lock. */
static int set_up_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    return set_up_error;
}

static struct swvi_thread *find_or_create(pid_t tid)
{
    struct swvi_thread *thread = swvi_thread_find(tid);
    return thread ? thread : swvi_thread_create(tid);
}

/* Returns the size of the thread's alternate stack, whoever's it is. */
static size_t lend_stack(void)
{
    const struct swvi_thread *self = swvi_sampler_tls.thread;
    stack_t stack = {.ss_size = LENT_STACK_BYTES};
    if (self && syscall(SYS_sigaltstack, NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE)) {
        stack = (stack_t){.ss_sp = self->alternate_stack, .ss_size = LENT_STACK_BYTES};
        syscall(SYS_sigaltstack, &stack, NULL);
    }
    return stack.ss_size;
}

static void give_up(struct swvi_thread *self, uint32_t trouble)
{
    finish_thread(self, 0);
    self->meter.given_up = true;
    swvi_trouble(&state, trouble);
}

/* A perf event takes long to open, so a thread that may soon be gone waits for its first tick. */
static int add_caller(uintptr_t routine, bool may_exec)
{
    struct swvi_thread *self = find_or_create(gettid());
    if (!self)
        return -ENOMEM;
    swvi_sampler_tls.thread = self;
    if (routine)
        self->routine = routine;
    if (!swvi_holds_signal_frame(lend_stack()) && running())
        give_up(self, SWV_TROUBLE_SMALL_STACK);
    bool lasts = !may_exec && !(routine && swvi_thread_is_likely_short(self));
    return running() ? start_thread(self, lasts) : 0;
}

static int add_thread(uintptr_t routine)
{
    int error = set_up_once();
    if (error || in_foreign_child())
        return error;
    lock();
    error = add_caller(routine, false);
    unlock();
    pthread_setspecific(state.exit_key, swvi_sampler_tls.thread);
    return error;
}

static void give_up_thread(uint32_t trouble)
{
    if (!running())
        return;
    lock();
    struct swvi_thread *self = swvi_sampler_tls.thread;
    if (self && running())
        give_up(self, trouble);
    unlock();
}

static void on_thread_listed(pid_t tid)
{
    struct swvi_thread *thread = find_or_create(tid);
    if (!thread)
        return;
    thread->listed = true;
    start_thread(thread, true);
}

static void scan_threads(void)
{
    swvi_threads_list(on_thread_listed);
    for (struct swvi_thread *thread = swvi_threads; thread; thread = thread->next) {
        /* A listing can skip a live thread while others end. */
        if (thread->tid && !thread->listed && tgkill(run_pid, thread->tid, 0) && errno == ESRCH) {
            finish_thread(thread, 0);
            swvi_thread_release(thread);
        }
        thread->listed = false;
    }
}

static void end_run(void)
{
    uint32_t suspect = swvi_handler_is_installed() ? 0 : SWV_TROUBLE_SIGNAL_TAKEN;
    swvi_current_run = NULL;
    for (struct swvi_thread *thread = swvi_threads; thread; thread = thread->next) {
        while (thread->in_handler && thread != swvi_sampler_tls.thread)
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50000}, NULL);
        if (thread->tid)
            finish_thread(thread, suspect);
    }
}

static int begin_run(const struct swvi_run_desc *desc)
{
    if (swvi_current_run)
        return -EBUSY;
    int error = swvi_handler_install();
    if (error)
        return error;
    state.desc = *desc;
    state.timer_count = 0;
    swvi_clocks_forget();
    state.period_ns = NS_PER_SECOND / desc->sampling.hz;
    state.tick_ns = tick_ns();
    state.salt = swvi_hash(state.salt, swvi_clock_ns(CLOCK_MONOTONIC));
    bool use_perf = desc->sampling.clock == SWV_CLOCK_CPU && state.period_ns < state.tick_ns;
    state.perf_period_ns = use_perf ? swvi_perf_period(state.period_ns, state.tick_ns) : 0;
    signal_seen_ns = swvi_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    run_pid = getpid();
    swvi_current_run = &state;

    /* Perf events now: the first tick may come after the host has entered a sandbox. */
    error = add_caller(0, desc->just_forked);
    if (error)
        end_run();
    else if (!desc->just_forked)
        scan_threads();
    return error;
}

static int begin(const struct swvi_run_desc *desc)
{
    if (desc->ring->magic != RING_MAGIC)
        return -EPROTO;
    int error = set_up_once();
    if (error)
        return error;
    if (!desc->just_forked)
        swv_thread_attach();
    lock();
    error = begin_run(desc);
    unlock();
    pthread_setspecific(state.exit_key, swvi_sampler_tls.thread);
    return error;
}

static void end(const struct swvi_ring *ring)
{
    if (!running())
        return;
    lock();
    if (running() && state.desc.ring == ring)
        end_run();
    unlock();
}

/* Another's handler may stand in front of ours, as long as it passes our signals on. */
static bool signal_is_taken(void)
{
    bool seen = atomic_exchange(&swvi_signal_seen, false);
    uint64_t now_ns = swvi_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (seen || swvi_handler_is_installed())
        signal_seen_ns = now_ns;
    return now_ns - signal_seen_ns > SIGNAL_TAKEN_AFTER_NS + 2 * state.period_ns;
}

static void scan(const struct swvi_ring *ring)
{
    if (!running())
        return;
    lock();
    bool lasts = running() && state.desc.ring == ring;
    if (lasts && signal_is_taken()) {
        swvi_trouble(&state, SWV_TROUBLE_SIGNAL_TAKEN);
        end_run();
    } else if (lasts) {
        scan_threads();
    }
    unlock();
}

static const struct swvi_sampler_service ours = {.size = sizeof ours,
                                                 .begin = begin,
                                                 .end = end,
                                                 .scan = scan,
                                                 .add_thread = add_thread,
                                                 .give_up_thread = give_up_thread,
                                                 .swap_host_action = swvi_swap_host_action,
                                                 .lend_stack = lend_stack,
                                                 .label_set = swvi_label_set};

static const struct swvi_sampler_service *owner;

const struct swvi_sampler_service *swvi_sampler_service(void)
{
    static struct swvi_sampler_service fallbacks = {.size = sizeof fallbacks};
    if (!owner)
        owner = swvi_copies_join(SWVI_SERVICE_SAMPLER, &ours, &fallbacks);
    return owner;
}

__attribute__((constructor(SWVI_CLAIM_PRIORITY))) static void claim(void)
{
    swvi_sampler_service();
}
