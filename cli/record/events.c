#include "cli/record/events.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/sampler/service.h"
#include "runtime/signals/system.h"

/* In the shortest round, this many are enough for a thread to give up its event at 1 kHz. */
#define MANY_WAITS 40

/* Whether /proc is mounted, and shows our own pid namespace. */
static bool proc_shares_our_ids(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

bool swvi_events_init(struct swvi_events *events, pid_t pid, struct swvi_ring *ring)
{
    const struct swvi_event_table *table = &ring->events;
    bool shares_our_ids = table->pid == pid && proc_shares_our_ids();
    *events = (struct swvi_events){.pid = pid,
                                   .ring = ring,
                                   .period_ns = table->period_ns,
                                   .ring_address = table->ring_address,
                                   .shares_our_ids = shares_our_ids,
                                   .may_open = shares_our_ids && table->clock != SWV_CLOCK_TIMER,
                                   .may_inspect = true,
                                   .open = calloc(EVENT_SLOTS, sizeof(struct swvi_open_event))};
    return events->open != NULL;
}

int swvi_events_check_thread(const struct swvi_events *events, pid_t tid)
{
    char thread[64], ring[96];
    uint64_t page_mask = (uint64_t)getpagesize() - 1;
    uint64_t end = (events->ring_address + sizeof *events->ring + page_mask) & ~page_mask;
    snprintf(thread, sizeof thread, "/proc/%d/task/%d", events->pid, tid);
    /* By the thread's id, since a first thread that has ended shows no mappings. */
    snprintf(ring, sizeof ring, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
             events->ring_address, end);
    struct stat status;
    if (lstat(thread, &status) == 0 && lstat(ring, &status) == 0)
        return 0;
    return errno == ENOENT ? -ESRCH : -errno;
}

/*
 * The id comes from the ring, so it is checked before we use our rights on it. It is checked again
 * afterwards: an event ends at exec, but one opened just after exec would signal the new program.
 */
int swvi_events_open(const struct swvi_events *events, pid_t tid, uint64_t period_ns, int signal,
                     bool signal_once, struct perf_event_mmap_page **page)
{
    int error = events->may_open && tid > 0 ? swvi_events_check_thread(events, tid) : -EPERM;
    if (!error)
        error = swvi_perf_prepare(tid, period_ns, signal);
    if (error)
        return error;
    error = swvi_events_check_thread(events, tid);
    if (error) {
        close(PERF_DESCRIPTOR);
        return error;
    }
    *page = swvi_perf_enable(signal_once);
    return *page ? 0 : -ENOMEM;
}

static void close_event(struct swvi_events *events, uint32_t index)
{
    if (events->open[index].page)
        swvi_perf_close(events->open[index].page);
    events->open[index].page = NULL;
}

/* The thread may end meanwhile, and clear its id. */
static void make_idle(struct swvi_event_slot *slot)
{
    atomic_fetch_and(&slot->word, ~SLOT_STATE_MASK);
    SYSTEM(futex, &slot->word, FUTEX_WAKE, INT_MAX);
}

static void open_event(struct swvi_events *events, uint32_t index, uint32_t wanted)
{
    struct swvi_event_slot *slot = &events->ring->events.slots[index];
    pid_t tid = SLOT_TID(wanted);
    uint32_t served = SLOT_WORD(tid, SLOT_SERVED);
    slot->waits = 0;
    events->open[index].switches = 0;
    if (!atomic_compare_exchange_strong(&slot->word, &wanted, served))
        return;
    int signal = slot->uses_spare ? SPARE_SIGNAL : SAMPLE_SIGNAL;
    int error =
        swvi_events_open(events, tid, events->period_ns, signal, false, &events->open[index].page);
    if (error)
        atomic_compare_exchange_strong(&slot->word, &served, SLOT_WORD(tid, SLOT_REFUSED));
}

static uint32_t count_waits(pid_t pid, pid_t tid)
{
    static const char key[] = "voluntary_ctxt_switches:";
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/task/%d/status", pid, tid);
    FILE *status = fopen(line, "re");
    if (!status)
        return 0;
    uint32_t waits = 0;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, key, sizeof key - 1) == 0)
            waits = (uint32_t)strtoul(line + sizeof key - 1, NULL, 10);
    fclose(status);
    return waits;
}

/* Returns whether the count has risen by many. */
static bool tell_waits(const struct swvi_events *events, struct swvi_event_slot *slot, pid_t tid)
{
    uint32_t waits = count_waits(events->pid, tid);
    return waits - atomic_exchange(&slot->waits, waits) >= MANY_WAITS;
}

/* As with an event, the thread is checked before and after we use our rights on it. */
static void answer_question(const struct swvi_events *events)
{
    struct swvi_question *question = &events->ring->events.question;
    uint32_t asked = question->asked;
    if (asked == question->answered)
        return;
    pid_t tid = question->tid;
    char path[64], text[sizeof question->text] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/syscall", events->pid, tid);
    bool may_read = events->shares_our_ids && tid > 0 && !swvi_events_check_thread(events, tid);
    int fd = may_read ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        if (read(fd, text, sizeof text - 1) < 0 || swvi_events_check_thread(events, tid))
            memset(text, 0, sizeof text);
        close(fd);
    }
    memcpy(question->text, text, sizeof text);
    question->answered = asked;
    SYSTEM(futex, &question->answered, FUTEX_WAKE, 1);
}

bool swvi_events_serve(struct swvi_events *events)
{
    answer_question(events);
    bool has_many_waits = false;
    struct swvi_event_table *table = &events->ring->events;
    uint32_t count = table->slot_count;
    if (count > events->slot_count && count <= EVENT_SLOTS)
        events->slot_count = count;
    for (uint32_t i = 0; i < events->slot_count; i++) {
        uint32_t word = table->slots[i].word;
        struct swvi_open_event *event = &events->open[i];
        if (SLOT_STATE(word) != SLOT_SERVED)
            close_event(events, i);
        else if (event->page && swvi_perf_has_switched(event->page, &event->switches))
            has_many_waits |= tell_waits(events, &table->slots[i], SLOT_TID(word));
        if (SLOT_STATE(word) == SLOT_UNWANTED)
            make_idle(&table->slots[i]);
        else if (SLOT_STATE(word) == SLOT_WANTED)
            open_event(events, i, word);
    }
    return has_many_waits;
}

/* A process that has ended counts as idle. */
bool swvi_events_have_run(struct swvi_events *events)
{
    clockid_t clock;
    int error = clock_getcpuclockid(events->pid, &clock);
    if (error)
        return error != ESRCH;
    uint64_t before_ns = events->cpu_ns;
    events->cpu_ns = swvi_clock_ns(clock);
    return events->cpu_ns != before_ns || events->knock_count;
}

void swvi_events_free(struct swvi_events *events)
{
    for (uint32_t i = 0; i < events->slot_count; i++) {
        struct swvi_event_slot *slot = &events->ring->events.slots[i];
        close_event(events, i);
        if (SLOT_STATE(slot->word) != SLOT_IDLE)
            make_idle(slot);
    }
    while (events->knock_count)
        swvi_perf_close(events->knocks[--events->knock_count]);
    free(events->open);
}
