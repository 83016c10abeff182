/*
 * A round of the watcher. A thread whose CPU clock has stood still since it was seen blocked is
 * where it was, which costs one system call to learn. Any other is looked up in /proc.
 *
 * The time that a thread has spent off the CPU since the last poll is shared out as follows. What
 * the scheduler counts as time on the run queue goes to its next running sample. The rest is
 * waiting time, and goes to the waits that the two polls saw, in halves if both saw one. If neither
 * did, it is left for the next wait that is seen, which samples short waits without bias.
 */
#include <pthread.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/sampler/kernel_clock.h"
#include "runtime/sampler/off_cpu.h"
#include "runtime/signals/blocked.h"

/* A wait that lasts is sent in pieces. With many threads they grow, up to the longest. */
#define SHORTEST_HOLD_NS (20 * NS_PER_MS)
#define HOLD_NS_A_THREAD (2 * NS_PER_MS)
#define LONGEST_HOLD_NS NS_PER_SECOND

#define NAME_REFRESH_NS (20 * NS_PER_MS)
#define CAPTURE_TRIES 3

/* Waiting time that no wait has claimed for this many polls' worth is given no stack. */
#define MOST_OWED_POLLS 8

/* The host's threads need the lock to start and end, so it is let go after this many. */
#define POLLS_A_LOCKING 32

/* What the watcher learns of one thread while the list of threads is not locked. */
struct look {
    pid_t tid;
    bool has_run, is_asleep; /* the second as in the account */
    bool wants_name, wants_waits;
    int64_t most_owed_ns;
    uint64_t cpu_ns;
    struct swvi_sleeper sleeper;

    int result; /* as swvi_sight_thread's */
    uint64_t now_ns, delay_ns, waits;
    const swv_stack *stack;           /* or NULL */
    struct swvi_sample_labels *tasks; /* or NULL */
    char name[RING_NAME_BYTES];
};

/* Each thread's variables lie at the same distances from its descriptor. */
static void copy_labels(struct swvi_poller *poller, uintptr_t thread)
{
    struct swvi_labels *copy = &poller->labels;
    struct swvi_memory memory = {0};
    uintptr_t at = thread + (uintptr_t)&swvi_sampler_tls.labels - (uintptr_t)pthread_self(), theirs;
    bool is_read = thread && swvi_read_wild(&memory, &theirs, at, sizeof theirs) && theirs &&
                   swvi_read_wild(&memory, copy, theirs, sizeof *copy) &&
                   copy->size <= sizeof copy->text;
    swvi_sampler_tls.labels = is_read ? copy : NULL; /* where the encoder looks for them */
}

static int capture(struct swvi_poller *poller, struct look *look)
{
    const struct swvi_sampling *sampling = &poller->run->desc.sampling;
    swv_capture_options options = {
        .size = sizeof options, .flags = sampling->capture_flags, .max_scan = sampling->max_scan};
    size_t size = SWV_CAPTURE_BYTES(sampling->max_depth);
    struct swvi_task_labels *labels = NULL;
    if (swvi_tasks_have_labels) {
        labels = (void *)((char *)poller->buffer + size);
        look->tasks = &labels->found;
        look->tasks->count = look->tasks->size = 0;
    }
    uint64_t mask = swvi_change_mask(SIG_UNBLOCK, SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS));
    swvi_recovery_recheck();
    copy_labels(poller, look->sleeper.thread);
    poller->capture = CAPTURE_UNDER_WAY;
    int count = swvi_sleeper_capture(&look->sleeper, look->cpu_ns, &options, labels, poller->buffer,
                                     size, &look->stack);
    atomic_compare_exchange_strong(&poller->capture, &(int){CAPTURE_UNDER_WAY}, CAPTURE_NONE);
    swvi_set_mask(mask);
    return count;
}

/*
 * A wait may end before its stack has been walked. The thread's next wait then serves, if it has
 * begun already. Otherwise the wait counts without a stack: to pass it over would give its time to
 * the waits that last longer.
 */
static void find_stack(struct swvi_poller *poller, struct look *look)
{
    if (look->is_asleep && !look->has_run && look->sleeper.pc && capture(poller, look) >= 0)
        return;
    for (int tries = 0; tries < CAPTURE_TRIES && poller->capture == CAPTURE_NONE; tries++) {
        look->now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
        look->cpu_ns = swvi_thread_cpu_ns(look->tid);
        int result = look->cpu_ns ? swvi_sight_thread(poller, look->tid, &look->sleeper) : -ESRCH;
        if (!tries || result == -ESRCH)
            look->result = result;
        int count = result ? result : capture(poller, look);
        if (count >= 0)
            return;
        if (count == -EACCES && poller->capture == CAPTURE_NONE)
            swvi_trouble(poller->run, SWV_TROUBLE_WAITS_HIDDEN);
        if (count != -EAGAIN || (result && !tries))
            break;
    }
    look->sleeper.pc = 0;
}

static void look_at(struct swvi_poller *poller, struct look *look)
{
    find_stack(poller, look);
    if (poller->capture == CAPTURE_ABANDONED)
        return;
    if (look->has_run || !look->is_asleep)
        look->delay_ns = swvi_sight_delay(poller, look->tid);
    if (look->wants_waits && look->result == -EAGAIN)
        look->waits = swvi_sight_waits(poller, look->tid);
    look->wants_name = look->wants_name && swvi_sight_name(poller, look->tid, look->name);
}

/*
 * A thread that has been woken seems asleep until it gets a CPU. So some of what is held for its
 * wait may turn out to be time on the run queue, and that much is returned.
 */
static uint64_t settle_queue(struct swvi_account *account, const struct look *look)
{
    if (look->delay_ns == UNKNOWN_DELAY && look->result == -EAGAIN && !look->has_run)
        account->queued_ns += swvi_account_take(account, UINT64_MAX);
    bool is_counted = look->delay_ns != UNKNOWN_DELAY && look->delay_ns >= account->delay_ns;
    uint64_t new_ns = is_counted ? look->delay_ns - account->delay_ns : 0;
    uint64_t taken_ns = swvi_account_take(account, new_ns), rest_ns = new_ns - taken_ns;
    account->delay_ns = look->delay_ns;
    account->queued_ns += taken_ns;
    rest_ns = rest_ns < account->held_ns ? rest_ns : account->held_ns;
    account->held_ns -= rest_ns;
    return rest_ns;
}

static void end_wait(const struct swvi_run_state *run, struct swvi_account *account,
                     const struct look *look)
{
    uint64_t woken_ns = settle_queue(account, look);
    if (!account->is_asleep)
        return;
    bool shares = look->result != -EAGAIN && account->owed_ns > 0;
    account->held_ns +=
        swvi_account_take(account, shares ? (uint64_t)account->owed_ns / 2 : UINT64_MAX);
    swvi_account_send(run, account, woken_ns);
}

/* The first piece is sent at once: its time tells the recorder which VMs were known for it. */
static void begin_wait(const struct swvi_run_state *run, struct swvi_account *account,
                       const struct look *look)
{
    account->sample_size =
        look->stack ? swvi_sample_encode(run, account->sample, look->stack, look->tasks) : 0;
    if (!account->sample_size)
        swvi_account_clear_stack(run, account);
    account->sleeper = look->sleeper;
    account->captured_ns = account->polled_ns;
    account->held_ns += swvi_account_take(account, UINT64_MAX);
    swvi_account_send(run, account, atomic_exchange(&account->queued_ns, 0));
}

/* If the thread has not waited at all, a hypervisor or interrupts have had its CPU. */
static void settle_unclaimed(const struct swvi_run_state *run, struct swvi_account *account,
                             const struct look *look)
{
    if (look->waits == account->waits)
        account->queued_ns += swvi_account_take(account, UINT64_MAX);
    account->waits = look->waits;
    account->held_ns += swvi_account_take(account, UINT64_MAX);
    swvi_account_clear_stack(run, account);
    swvi_account_send(run, account, 0);
}

/* The threads that the profiler and the agent add to a process all have this name. */
static bool is_ours(const struct swvi_run_state *run, const struct look *look)
{
    return look->wants_name && look->tid != run->pid && strcmp(look->name, "stackweave") == 0;
}

static void book(const struct swvi_run_state *run, struct swvi_account *account, struct look *look)
{
    if (is_ours(run, look) || look->result == -ESRCH) {
        swvi_account_send(run, account, 0);
        account->owner = 0;
        return;
    }
    if (look->wants_name) {
        memcpy(account->sample->thread_name, look->name, sizeof look->name);
        account->named_ns = account->polled_ns;
    }
    if (look->now_ns)
        look->has_run |= swvi_account_advance(run, account, look->now_ns, look->cpu_ns);
    end_wait(run, account, look);
    account->was_polled = true;
    account->is_asleep = look->result != -EAGAIN;
    if (account->is_asleep)
        begin_wait(run, account, look);
    else if (look->wants_waits && account->owed_ns > look->most_owed_ns)
        settle_unclaimed(run, account, look);
}

/* Returns false if there is nothing to look at, since the thread is still where it was. */
static bool poll_clock(const struct swvi_poller *poller, struct swvi_thread *thread, bool flush,
                       struct look *look)
{
    struct swvi_account *account = thread->account;
    const struct swvi_run_state *run = poller->run;
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC), interval_ns = now_ns - account->polled_ns;
    uint64_t cpu_ns = swvi_cpu_clock_ns(thread, CPU_EXACT);
    if (!cpu_ns)
        return false;
    bool has_run = swvi_account_advance(run, account, now_ns, cpu_ns);
    if (account->is_asleep && !has_run) {
        account->held_ns += swvi_account_take(account, UINT64_MAX);
        /* It is walked again now and then, since the reader forgets old frames. */
        bool is_due = now_ns - account->captured_ns >= poller->hold_ns;
        if (is_due || flush)
            swvi_account_send(run, account, 0);
        if (!is_due)
            return false;
    }
    int64_t most_owed_ns = MOST_OWED_POLLS * (int64_t)(interval_ns + run->period_ns);
    *look = (struct look){.tid = thread->tid,
                          .has_run = has_run,
                          .is_asleep = account->is_asleep,
                          .wants_name = now_ns - account->named_ns >= NAME_REFRESH_NS,
                          .wants_waits = has_run && account->owed_ns > most_owed_ns,
                          .most_owed_ns = most_owed_ns,
                          .cpu_ns = cpu_ns,
                          .sleeper = account->sleeper,
                          .delay_ns = account->delay_ns};
    return true;
}

static uint64_t hold_for(size_t threads)
{
    uint64_t hold_ns = threads * HOLD_NS_A_THREAD;
    return hold_ns < SHORTEST_HOLD_NS  ? SHORTEST_HOLD_NS
           : hold_ns > LONGEST_HOLD_NS ? LONGEST_HOLD_NS
                                       : hold_ns;
}

static uint64_t owner_of(const struct swvi_thread *thread)
{
    return thread->meter.has_account ? thread->account->owner : 0;
}

bool swvi_poll_threads(struct swvi_poller *poller, bool flush)
{
    size_t count = 0;
    swvi_threads_lock();
    for (struct swvi_thread_entry *entry = swvi_thread_entries; entry; entry = entry->next) {
        struct swvi_thread *thread = swvi_thread_of(entry);
        uint64_t owner = owner_of(thread);
        struct look look;
        bool looks = owner && poll_clock(poller, thread, flush, &look);
        count += owner != 0;
        if (!looks && (!owner || count % POLLS_A_LOCKING))
            continue;
        swvi_threads_unlock();
        if (looks)
            look_at(poller, &look);
        if (poller->capture == CAPTURE_ABANDONED)
            return false;
        swvi_threads_lock();
        if (looks && owner_of(thread) == owner)
            book(poller->run, thread->account, &look);
    }
    swvi_threads_unlock();
    poller->hold_ns = hold_for(count);
    return true;
}
