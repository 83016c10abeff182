/*
 * Finding the threads that were started past the agent's hooks: by a plugin that has a C library of
 * its own, say, or by the C library itself. The rest of their process may be asleep, and a signal
 * that is simply sent would end a wait with EINTR. So such a thread gets a *knock*: a perf event
 * that signals it once, in user code. The thread makes itself known from the handler.
 */
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/proc_stat.h"
#include "cli/record/events.h"
#include "runtime/agent/filter.h"
#include "runtime/sampler/service.h"
#include "runtime/signals/threads.h"

#define KNOCK_AFTER_NS 50000

/*
 * Every thread is a stranger for a moment as it starts and ends. The summary tells only of those
 * that run for this long as strangers.
 */
#define NOTABLE_CPU_TICKS 3

static int compare_ids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

static size_t list_known(const struct swvi_events *events, pid_t known[static EVENT_SLOTS])
{
    for (uint32_t i = 0; i < events->slot_count; i++)
        known[i] = SLOT_TID(events->ring->events.slots[i].word);
    qsort(known, events->slot_count, sizeof *known, compare_ids);
    return events->slot_count;
}

static bool has_slot(const struct swvi_events *events, pid_t tid)
{
    const struct swvi_event_table *table = &events->ring->events;
    for (uint32_t i = 0; i < table->slot_count && i < EVENT_SLOTS; i++)
        if (SLOT_TID(table->slots[i].word) == tid)
            return true;
    return false;
}

/* Of the strangers that share a sighting, the first keeps it while each search sees it running. */
static uint64_t ticks_as_stranger(struct swvi_events *events, pid_t tid, uint64_t cpu_ticks)
{
    struct swvi_sighting *sighting = &events->sightings[tid % EVENT_STRANGERS];
    if (sighting->tid != tid) {
        if (!sighting->tid || events->searches - sighting->last_search > 1)
            *sighting = (struct swvi_sighting){tid, events->searches, cpu_ticks};
        return 0;
    }
    sighting->last_search = events->searches;
    return cpu_ticks - sighting->cpu_ticks;
}

/* Without perf events, the stranger waits for a thread that is being sampled to adopt it. */
static void approach(struct swvi_events *events, pid_t tid, size_t *listed)
{
    events->has_approached = true;
    if (events->knock_count == EVENT_STRANGERS || *listed == EVENT_STRANGERS)
        return;
    if (swvi_events_open(events, tid, KNOCK_AFTER_NS, SAMPLE_SIGNAL, true,
                         &events->knocks[events->knock_count]))
        events->ring->events.strangers[(*listed)++] = tid;
    else
        events->knock_count++;
}

/* A thread that sleeps is left for later: in sigwait, its mask would seem open where it is not. */
static void consider(struct swvi_events *events, pid_t tid, size_t *listed)
{
    uint64_t fields[STAT_FIELDS];
    if (!swvi_proc_thread_stat(events->pid, tid, fields) || fields[STAT_STATE] != 'R')
        return;
    /*
     * A thread that is only starting may be about to take a slot and block the signal, and a knock
     * would then stay pending. After exec, the threads are those of another program.
     */
    uint64_t cpu_ticks = fields[STAT_USER_TIME] + fields[STAT_SYSTEM_TIME];
    if (!cpu_ticks || has_slot(events, tid) || swvi_events_check_thread(events, tid) == -ESRCH)
        return;
    int kind = events->may_inspect ? swvi_check_libc_thread(tid) : -EPERM;
    bool blocks = fields[STAT_BLOCKED] & SIGNAL_BIT(SAMPLE_SIGNAL);
    if (!kind && !blocks)
        approach(events, tid, listed);
    if (ticks_as_stranger(events, tid, cpu_ticks) < NOTABLE_CPU_TICKS || kind == -ESRCH)
        return;
    if (kind == -ENOTSUP)
        events->ring->troubles |= SWV_TROUBLE_RAW_THREAD;
    else if (blocks)
        events->ring->troubles |= SWV_TROUBLE_BLOCKED;
    else if (kind || *listed)
        events->ring->troubles |= SWV_TROUBLE_UNREACHED;
}

static bool has_threads(const char *folder)
{
    struct stat status;
    return stat(folder, &status) == 0 && status.st_nlink > 3;
}

void swvi_events_seek_strangers(struct swvi_events *events)
{
    /* A knock that is not answered is taken back, since the thread may yet block the signal. */
    while (events->knock_count)
        swvi_perf_close(events->knocks[--events->knock_count]);
    events->has_strangers = events->has_approached;
    const struct swvi_ring *ring = events->ring;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", events->pid);
    bool takes_more = !(ring->troubles & SWV_TROUBLE_NO_MEMORY) &&
                      (!ring->forbidden || ring->forbidden > WORK_THREADS);
    DIR *folder = events->shares_our_ids && takes_more && has_threads(path) ? opendir(path) : NULL;
    if (!folder)
        return;
    events->searches++;
    pid_t known[EVENT_SLOTS];
    size_t count = list_known(events, known), listed = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (!tid || bsearch(&tid, known, count, sizeof tid, compare_ids))
            continue;
        events->has_strangers = true;
        consider(events, tid, &listed);
    }
    closedir(folder);
}
