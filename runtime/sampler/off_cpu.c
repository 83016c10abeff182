#include "runtime/sampler/off_cpu.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/recovery.h"
#include "runtime/sampler/kernel_clock.h"

/* A thread that has run for less is new, and so is all of its time on the run queue. */
#define NEW_THREAD_NS NS_PER_MS

static struct swvi_account *provide_account(const struct swvi_run_state *run,
                                            struct swvi_thread *thread)
{
    struct swvi_account *account = thread->account;
    size_t bytes = sizeof *account + SAMPLE_BYTES(run->desc.sampling.max_depth);
    if (account && account->bytes >= bytes)
        return account;
    if (account)
        swvi_threads_unmap(account, account->bytes);
    account = swvi_threads_map(bytes, 0);
    if (account)
        account->bytes = bytes;
    return thread->account = account;
}

void swvi_account_open(struct swvi_run_state *run, struct swvi_thread *thread)
{
    static uint64_t owners;
    if (thread->meter.has_account || swvi_threads_are_barred)
        return;
    struct swvi_account *account = provide_account(run, thread);
    if (!account) {
        swvi_trouble(run, SWV_TROUBLE_NO_MEMORY);
        return;
    }
    /* As on the CPU, the first period begins at a random point, so that rounding has no bias. */
    uint64_t cpu_ns = swvi_cpu_clock_ns(thread, CPU_EXACT), random = swvi_hash(run->salt, ++owners);
    *account = (struct swvi_account){.bytes = account->bytes,
                                     .owner = owners,
                                     .polled_ns = swvi_clock_ns(CLOCK_MONOTONIC),
                                     .cpu_ns = cpu_ns,
                                     .delay_ns = cpu_ns < NEW_THREAD_NS ? 0 : UNKNOWN_DELAY,
                                     .spare_waiting_ns = random % run->period_ns,
                                     .spare_queued_ns = swvi_hash(random, 1) % run->period_ns};
    *account->sample = (struct swvi_sample_record){.tid = (uint32_t)thread->tid};
    swvi_account_clear_stack(run, account);
    atomic_thread_fence(memory_order_release); /* for the thread's handler */
    thread->meter.has_account = true;
}

bool swvi_account_advance(const struct swvi_run_state *run, struct swvi_account *account,
                          uint64_t now_ns, uint64_t cpu_ns)
{
    bool has_run = cpu_ns != account->cpu_ns;
    uint64_t woken_ns = run->desc.ring->woken_ns;
    if (account->polled_ns < woken_ns) { /* the recorder has been dormant */
        account->owed_ns = has_run ? 0 : (int64_t)(now_ns - woken_ns);
        account->held_ns = 0;
        account->queued_ns = 0;
        account->delay_ns = has_run ? UNKNOWN_DELAY : account->delay_ns;
        account->is_asleep = false;
    } else {
        account->owed_ns += (int64_t)(now_ns - account->polled_ns - (cpu_ns - account->cpu_ns));
    }
    account->polled_ns = now_ns;
    account->cpu_ns = cpu_ns;
    return has_run;
}

uint64_t swvi_account_take(struct swvi_account *account, uint64_t most_ns)
{
    uint64_t taken_ns = account->owed_ns > 0 ? (uint64_t)account->owed_ns : 0;
    taken_ns = taken_ns < most_ns ? taken_ns : most_ns;
    account->owed_ns -= (int64_t)taken_ns;
    return taken_ns;
}

void swvi_account_clear_stack(const struct swvi_run_state *run, struct swvi_account *account)
{
    struct swvi_sample_record *sample = account->sample;
    sample->labels = sample->stack_flags = 0;
    sample->end = SWV_END_UNKNOWN;
    sample->activity = SWV_ACTIVITY_NATIVE;
    sample->epoch = run->desc.ring->epoch;
    account->sample_size = sizeof *sample;
}

/* The record is left as it was, since it may be sent again. */
static void send_as(const struct swvi_run_state *run, const struct swvi_sample_record *sample,
                    size_t size, uint32_t state, uint64_t time_ns, uint64_t weight)
{
    if (!weight)
        return;
    struct swvi_sample_record head = *sample;
    head.head = (struct swvi_record){.type = RECORD_SAMPLE, .id = time_ns};
    head.weight = weight < UINT32_MAX ? (uint32_t)weight : UINT32_MAX;
    head.stack_flags = (head.stack_flags & ~(uint32_t)SWV_STACK_WAITING) | state;
    struct swvi_piece pieces[] = {{&head, sizeof head}, {sample->frames, size - sizeof head}};
    if (!swvi_ring_append(run->desc.ring, pieces, ARRAY_LENGTH(pieces)))
        run->desc.ring->lost += weight;
}

static uint64_t whole_periods(const struct swvi_run_state *run, uint64_t *spare_ns, uint64_t ns)
{
    ns += *spare_ns;
    *spare_ns = ns % run->period_ns;
    return ns / run->period_ns;
}

void swvi_account_send(const struct swvi_run_state *run, struct swvi_account *account,
                       uint64_t queued_ns)
{
    send_as(run, account->sample, account->sample_size, SWV_STACK_WAITING, account->polled_ns,
            whole_periods(run, &account->spare_waiting_ns, account->held_ns));
    send_as(run, account->sample, account->sample_size, SWV_STACK_QUEUED, account->polled_ns,
            whole_periods(run, &account->spare_queued_ns, queued_ns));
    account->held_ns = 0;
}

void swvi_account_send_queued(const struct swvi_run_state *run, struct swvi_thread *thread)
{
    if (!thread->meter.sample_size)
        return;
    uint64_t queued_ns = atomic_exchange(&thread->account->queued_ns, 0);
    thread->account->queued_ns += queued_ns % run->period_ns;
    send_as(run, thread->sample, thread->meter.sample_size, SWV_STACK_QUEUED,
            thread->sample->head.id, queued_ns / run->period_ns);
}

/* For the calling thread, where it may ask. */
static bool has_never_waited(void)
{
    struct rusage usage = {0};
    return !swvi_thread_is_filtered() && SYSTEM(getrusage, RUSAGE_THREAD, &usage) == 0 &&
           !usage.ru_nvcsw;
}

/* The time since the last poll goes to what that poll saw, unless it was too long ago to tell. */
void swvi_account_close(struct swvi_run_state *run, struct swvi_thread *thread)
{
    struct swvi_account *account = thread->account;
    if (!thread->meter.has_account || !account->owner)
        return;
    account->owner = 0;
    if (run->desc.ring->dormant || run->desc.ring->closed)
        return;
    bool is_caller = thread->tid == SYSTEM(gettid);
    uint64_t cpu_ns = swvi_cpu_clock_ns(thread, CPU_EXACT);
    bool has_run =
        !cpu_ns || swvi_account_advance(run, account, swvi_clock_ns(CLOCK_MONOTONIC), cpu_ns);
    if (is_caller)
        SYSTEM(prctl, PR_GET_NAME, account->sample->thread_name);
    bool is_known = account->was_polled && !run->is_unwatched;
    if (!account->is_asleep || (has_run && !is_known)) {
        swvi_account_send(run, account, 0);
        swvi_account_clear_stack(run, account);
    }
    if (is_known ? !account->is_asleep : is_caller && has_never_waited())
        account->queued_ns += swvi_account_take(account, UINT64_MAX);
    account->held_ns += swvi_account_take(account, UINT64_MAX);
    swvi_account_send_queued(run, thread);
    swvi_account_send(run, account, account->queued_ns);
}

void swvi_accounts_send_all(void)
{
    struct swvi_run_state *run = swvi_current_run;
    if (!run || run->desc.sampling.clock != SWV_CLOCK_WALL || !swvi_signals_in_own_process())
        return;
    swvi_threads_lock();
    for (struct swvi_thread_entry *entry = swvi_thread_entries; entry; entry = entry->next) {
        const struct swvi_thread *thread = swvi_thread_of(entry);
        if (swvi_current_run && thread->meter.has_account && thread->account->owner)
            swvi_account_send(run, thread->account, 0);
    }
    swvi_threads_unlock();
}
