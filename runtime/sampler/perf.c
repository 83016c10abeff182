/*
 * When a thread has a perf event, which raises samples faster than the kernel's tick. A recorded
 * thread asks the recorder for it (event_table.h). With no recorder, the process opens it itself.
 */
#include <errno.h>
#include <linux/futex.h>
#include <sys/resource.h>

#include "base/descriptors.h"
#include "runtime/sampler/perf_event.h"
#include "runtime/sampler/state.h"

/*
 * The kernel sets the event's timer anew whenever its thread is switched in, which in a virtual
 * machine costs as much as a sample. So past this rate, ticks alone sample the thread for a while.
 * Only its own waits count: on a busy machine others may preempt it as often, but that passes.
 */
#define MAX_WAITS_A_PERIOD 2
#define RESTING_TICKS 250

/* A thread that keeps blocking our signal rests twice as long each time, from this many ticks. */
#define FIRST_REST_AFTER_BLOCKING 8

/* A recorder that takes longer to close an event has been stopped or killed. */
#define ANSWER_MS 500

void swvi_perf_begin_run(const struct swvi_run_state *run)
{
    if (!run->desc.has_recorder)
        return;
    struct swvi_event_table *table = &run->desc.ring->events;
    table->period_ns = run->perf_period_ns;
    table->ring_address = (uintptr_t)run->desc.ring;
    table->pid = run->pid;
    table->clock = run->desc.sampling.avoids_perf ? SWV_CLOCK_TIMER : run->desc.sampling.clock;
}

void swvi_perf_take_slot(const struct swvi_run_state *run, struct swvi_thread *thread)
{
    struct swvi_event_table *table = &run->desc.ring->events;
    for (uint32_t i = 0; run->desc.has_recorder && !thread->slot && i < EVENT_SLOTS; i++) {
        if (table->slots[i].word)
            continue;
        table->slots[i].word = SLOT_WORD(thread->tid, SLOT_IDLE);
        if (table->slot_count <= i)
            table->slot_count = i + 1;
        thread->table = table;
        thread->slot = &table->slots[i];
    }
}

/* A slot whose event is still being closed becomes free when the recorder has done that. */
void swvi_perf_leave_slot(struct swvi_thread *thread)
{
    if (thread->slot)
        atomic_fetch_and(&thread->slot->word, SLOT_STATE_MASK);
    thread->slot = NULL;
}

static bool change_slot(const struct swvi_thread *thread, uint32_t from, uint32_t to)
{
    return atomic_compare_exchange_strong(
        &thread->slot->word, &(uint32_t){SLOT_WORD(thread->tid, from)}, SLOT_WORD(thread->tid, to));
}

struct opening {
    pid_t tid;
    uint64_t period_ns;
    int signal, error;
    struct perf_event_mmap_page *page;
};

static void open_event(void *argument)
{
    struct opening *opening = argument;
    opening->error = swvi_perf_prepare(opening->tid, opening->period_ns, opening->signal);
    if (!opening->error)
        opening->page = swvi_perf_enable(false);
}

static void open_own_event(struct swvi_run_state *run, struct swvi_thread *thread)
{
    struct swvi_perf *perf = &thread->meter.perf;
    struct opening opening = {
        .tid = thread->tid, .period_ns = run->perf_period_ns, .signal = swvi_signal_of(thread)};
    bool is_alone = swvi_may_make_rare_calls() && swvi_thread_count() == 1;
    if (is_alone)
        open_event(&opening);
    if (!is_alone || opening.error == -EMFILE) /* the host may be using PERF_DESCRIPTOR */
        swvi_call_with_own_descriptors(open_event, &opening);
    perf->page = opening.page;
    perf->is_wanted = perf->is_on = opening.page != NULL;
    perf->refused = !opening.page;
    if (perf->refused && opening.error != -ESRCH) /* ESRCH: the thread has just ended */
        swvi_trouble(run, SWV_TROUBLE_NO_PERF);
}

void swvi_perf_start(struct swvi_run_state *run, struct swvi_thread *thread)
{
    struct swvi_perf *perf = &thread->meter.perf;
    if (!run->perf_period_ns || perf->is_wanted || perf->refused)
        return;
    *perf = (struct swvi_perf){.rest_after_blocking = perf->rest_after_blocking};
    if (thread->slot)
        thread->slot->uses_spare = thread->uses_spare;
    if (!run->desc.has_recorder) {
        open_own_event(run, thread);
    } else if (thread->slot && change_slot(thread, SLOT_IDLE, SLOT_WANTED)) {
        perf->is_wanted = true;
        swvi_ring_bell(thread->table);
    }
}

void swvi_perf_stop(struct swvi_thread *thread)
{
    struct swvi_perf *perf = &thread->meter.perf;
    if (perf->page) {
        swvi_perf_close(perf->page);
    } else if (perf->is_wanted && thread->slot && !change_slot(thread, SLOT_WANTED, SLOT_IDLE)) {
        if (change_slot(thread, SLOT_SERVED, SLOT_UNWANTED))
            swvi_ring_bell(thread->table);
        else
            perf->refused = change_slot(thread, SLOT_REFUSED, SLOT_IDLE);
    }
    perf->page = NULL;
    perf->is_wanted = perf->is_on = false;
}

/* A recorder that has failed to answer is not waited for again until it shows signs of life. */
static void await_closing(const struct swvi_ring *ring, struct swvi_event_slot *slot)
{
    static _Atomic uint64_t silent_at_beat = UINT64_MAX;
    uint64_t limit_ms = 0;
    for (uint32_t word;
         SLOT_STATE(word = slot->word) == SLOT_UNWANTED && ring->beats != silent_at_beat;) {
        uint64_t now_ms = swvi_now_ms();
        if (!limit_ms)
            limit_ms = now_ms + ANSWER_MS;
        if (now_ms >= limit_ms) {
            silent_at_beat = ring->beats;
            return;
        }
        struct timespec left = swvi_from_ns((limit_ms - now_ms) * NS_PER_MS);
        SYSTEM(futex, &slot->word, FUTEX_WAIT, word, &left);
    }
}

void swvi_perf_silence(const struct swvi_run_state *run, struct swvi_thread *thread)
{
    struct swvi_perf *perf = &thread->meter.perf;
    if (perf->is_wanted && perf->rest_after_blocking < RESTING_TICKS)
        perf->rest_after_blocking =
            perf->rest_after_blocking ? 2 * perf->rest_after_blocking : FIRST_REST_AFTER_BLOCKING;
    if (perf->is_wanted)
        perf->resting_ticks = perf->rest_after_blocking;
    swvi_perf_stop(thread);
    if (thread->slot)
        await_closing(run->desc.ring, thread->slot);
}

void swvi_perf_await_all(struct swvi_ring *ring)
{
    for (uint32_t i = 0; i < ring->events.slot_count && i < EVENT_SLOTS; i++)
        await_closing(ring, &ring->events.slots[i]);
}

/* With no recorder. A filter that has come since the event was opened leaves us only the guess. */
static uint32_t own_waits(struct swvi_perf *perf)
{
    if (!swvi_perf_has_switched(perf->page, &perf->switches))
        return perf->waits;
    struct rusage usage;
    bool is_told = swvi_may_make_rare_calls() && SYSTEM(getrusage, RUSAGE_THREAD, &usage) == 0;
    return is_told ? (uint32_t)usage.ru_nvcsw : perf->switches;
}

/*
 * The count is read only now and then, so periods add up until it changes. It must be
 * too high twice running, since a thread may do little but wait while its program starts.
 */
static bool waits_often(struct swvi_thread *self, uint64_t periods)
{
    struct swvi_perf *perf = &self->meter.perf;
    uint32_t waits = self->slot ? self->slot->waits : own_waits(perf);
    perf->periods += periods;
    if (waits == perf->waits)
        return false;
    bool now = waits - perf->waits > MAX_WAITS_A_PERIOD * perf->periods;
    bool twice = now && perf->waited_often;
    perf->waits = waits;
    perf->periods = 0;
    perf->waited_often = now;
    return twice;
}

void swvi_perf_on_tick(struct swvi_run_state *run, struct swvi_thread *self, uint64_t periods)
{
    struct swvi_perf *perf = &self->meter.perf;
    /* Told only here, since the recorder is also refused for a process that is just ending. */
    if (perf->refused || (self->slot && SLOT_STATE(self->slot->word) == SLOT_REFUSED)) {
        swvi_trouble(run, SWV_TROUBLE_NO_PERF);
    } else if (perf->resting_ticks) {
        perf->resting_ticks--;
    } else if (!perf->is_wanted) {
        swvi_perf_start(run, self);
    } else if (waits_often(self, periods)) {
        swvi_perf_stop(self);
        perf->resting_ticks = RESTING_TICKS;
        swvi_trouble(run, SWV_TROUBLE_SWITCHING);
    }
}
