/*
 * The perf events of one process image, which the recorder opens and closes as the image's threads
 * ask: see runtime/sampler/event_table.h. Only the keeper's thread calls these (keeper.h).
 */
#ifndef SWV_CLI_RECORD_EVENTS_H
#define SWV_CLI_RECORD_EVENTS_H

#include <sys/types.h>

#include "runtime/sampler/perf_event.h"
#include "runtime/sampler/ring.h"

/* A stranger that has been seen running, and its CPU time when it was first seen. */
struct swvi_sighting {
    pid_t tid;
    uint32_t last_search;
    uint64_t cpu_ticks;
};

struct swvi_open_event {
    struct perf_event_mmap_page *page; /* or NULL */
    uint32_t switches;                 /* see swvi_perf_has_switched */
};

struct swvi_events {
    pid_t pid;
    struct swvi_ring *ring;
    /* Copied from the table at the start, since the process may write over it. */
    uint64_t period_ns, ring_address;
    bool shares_our_ids; /* it is in our pid namespace, and so is /proc */
    bool may_open;
    bool may_inspect;             /* by get_robust_list */
    uint32_t slot_count;          /* of `open` that may be in use */
    struct swvi_open_event *open; /* for each slot */
    size_t knock_count;
    struct perf_event_mmap_page *knocks[EVENT_STRANGERS]; /* see strangers.c */
    uint64_t cpu_ns;    /* of the process, when it was last asked for */
    bool has_strangers; /* the last search saw one, or some search had to approach one */
    bool has_approached;
    uint32_t searches;
    struct swvi_sighting sightings[EVENT_STRANGERS];
};

/* Returns false if there is no memory. The caller may then clear `may_open` and `may_inspect`. */
bool swvi_events_init(struct swvi_events *events, pid_t pid, struct swvi_ring *ring);

/* Closes every event, and lets any thread go on that waits for that. */
void swvi_events_free(struct swvi_events *events);

/*
 * Opens and closes what the slots ask for, and tells each how often its thread has waited. Returns
 * whether one has waited so often that it should be told again soon.
 */
bool swvi_events_serve(struct swvi_events *events);

/* Returns -ESRCH unless the thread is the process's, and the process still has this ring. */
int swvi_events_check_thread(const struct swvi_events *events, pid_t tid);

/* Returns 0, -ESRCH if the thread or the image has ended, or why the event was refused. */
int swvi_events_open(const struct swvi_events *events, pid_t tid, uint64_t period_ns, int signal,
                     bool signal_once, struct perf_event_mmap_page **page);

/* Whether any thread may have run since this was last asked. If not, a search would find nothing.
 */
bool swvi_events_have_run(struct swvi_events *events);

/* strangers.c: looks once for threads that the sampler does not know, and makes them known. */
void swvi_events_seek_strangers(struct swvi_events *events);

#endif
