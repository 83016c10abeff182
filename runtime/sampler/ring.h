/*
 * The memory between the handlers of one process image and their reader, which may be another
 * process. A writer holds one chunk while it appends one record, and passes over chunks that are
 * held or full, so nobody waits and a writer that is killed costs only its own record.
 */
#ifndef SWV_RUNTIME_SAMPLER_RING_H
#define SWV_RUNTIME_SAMPLER_RING_H

#include <linux/futex.h>
#include <stdatomic.h>

#include <stackweave/sampler.h>

#include "runtime/alloc/records.h"
#include "runtime/sampler/event_table.h"
#include "runtime/signals/system.h"

#include "weave/named.h"
#include "weave/wire_frame.h"

#define RING_MAGIC 0x37676e6972767773U /* "swvring7": change it with the layout */
#define RING_CHUNKS 128
#define RING_CHUNK_BYTES (64U * 1024)
#define RING_CHUNK_HELD 0x80000000U
#define RING_MAILBOX_BYTES (256U * 1024)
#define RING_ANSWERS 32
#define RING_LOADS 512
#define RING_IMAGES 4096
#define RING_NAME_BYTES 16
#define RING_PATH_BYTES 4096

#define DEFAULT_HZ 1000
#define DEFAULT_DEPTH 512

/* What the sampler was asked for, with the defaults filled in. */
struct swvi_sampling {
    uint32_t hz, clock, max_depth, capture_flags, unwinder, max_scan;
    /* In bytes, if allocations are sampled. Captures on the clock are then made but not sent. */
    uint32_t interval;
    /* The recorder's own seccomp filter, which its command inherits, kills for a rare call. */
    uint16_t filter_kills;
    uint16_t avoids_perf; /* with the wall clock, CPU time is sampled as by SWV_CLOCK_TIMER */
};

/* The way back, from the recorder to its agent: see runtime/agent/mailbox.h. */
struct swvi_mailbox {
    _Atomic uint32_t sent, taken; /* bytes, counted for ever; each side releases its own count */
    _Atomic uint32_t answered;    /* parcels, likewise */
    _Atomic int32_t hindrance;    /* the error that has kept the next one from being adopted */
    struct swvi_answer {
        int64_t result;
        uint64_t time_ns;
    } answers[RING_ANSWERS];
    unsigned char bytes[RING_MAILBOX_BYTES];
};

/* A module that the program has loaded: see runtime/agent/loads.h. */
struct swvi_load {
    uint64_t time_ns;
    uint64_t id, start, end, bias; /* as in swv_module */
    uint64_t file_stamp;           /* of a module with no build ID, if it is known; else 0 */
    uint8_t exports_vm, is_attached;
    uint8_t build_id_size, build_id[32];
    char path[245]; /* empty if no VM is to be sought in it */
};

struct swvi_loads {
    _Atomic uint32_t count; /* for ever, so the newest entries take the place of the oldest */
    struct swvi_load entries[RING_LOADS];
};

/* Copies the entry after the `*read` first, of `count`. Those that were written over are skipped.
 */
static inline bool swvi_loads_next(const struct swvi_loads *loads, uint32_t *read, uint32_t count,
                                   struct swvi_load *load)
{
    if (count - *read > RING_LOADS)
        *read = count - RING_LOADS;
    while (*read != count) {
        *load = loads->entries[*read % RING_LOADS];
        atomic_thread_fence(memory_order_acquire);
        if (loads->count - (*read)++ < RING_LOADS)
            return true;
    }
    return false;
}

/* Why a process may wake its recorder. */
enum {
    RING_CALL_RECORD = 1 << 0,  /* anything has been appended */
    RING_CALL_MODULE = 1 << 1,  /* a module has been loaded, or has had its first sample */
    RING_CALL_FILLING = 1 << 2, /* a sixteenth of the ring is in use */
};

struct swvi_ring {
    uint64_t magic;
    _Atomic uint64_t lost;     /* periods that found no room */
    _Atomic uint32_t troubles; /* SWV_TROUBLE_* */
    _Atomic int32_t blocking;  /* threads that are not sampled now, since they block our signal */
    _Atomic uint32_t beats;    /* a recorder counts it up while it lives and runs */
    _Atomic uint16_t epoch; /* set by the reader: part of the id of every frame and set of labels */
    _Atomic uint32_t closed;    /* set by the reader: threads turn their clocks off */
    _Atomic uint32_t forbidden; /* set by the agent: the first swvi_work that a filter rules out */

    /* Set by a recorder: 1 while it wants no samples. A futex, which is woken at each change. */
    _Atomic uint32_t dormant;
    _Atomic uint64_t woken_ns; /* when it was last cleared, on CLOCK_MONOTONIC; set before that */

    /* Of the wall clock's watcher: see runtime/sampler/off_cpu.h. */
    _Atomic uint32_t watcher_threads;
    _Atomic uint32_t holds_back; /* it may have waiting time that is not yet sent */
    _Atomic uint32_t flushes_asked, flushes_done; /* the first is a futex, on which it rests */

    /* Set by a recorder, and cleared by the one call that they allow: RING_CALL_*. */
    _Atomic uint32_t awaited_calls;
    _Atomic uint32_t calls; /* counted up before the bell of `events` is rung for one */

    /*
     * The bytes of each chunk that hold whole records, and RING_CHUNK_HELD. A writer's release
     * pairs with the reader's acquire; the reader's reset to 0 pairs with the next writer's claim.
     */
    _Atomic uint32_t used[RING_CHUNKS];

    struct swvi_named named; /* set by a reader that makes a profile */

    /* Only with a recorder. */
    struct swvi_event_table events;
    struct swvi_mailbox mailbox;
    struct swvi_loads loads;
    struct swvi_alloc_status allocations;
    _Atomic uint64_t images_sent[RING_IMAGES]; /* the recorder clears it to have them again */

    _Alignas(4096) unsigned char chunks[RING_CHUNKS][RING_CHUNK_BYTES];
};

/*
 * A sample is a list of ids, and an id is a hash of what it stands for. A definition is committed
 * before any record that uses it is begun, perhaps in another chunk, and may be repeated.
 *
 * After its head, the definition of a frame is a wire frame without its module's path and build ID.
 * Those are sent once, in the module's definition: a wire frame that has nothing but the module,
 * under the module's own id.
 */
enum swvi_record_type {
    RECORD_IMAGE = 1, /* a piece of a JIT's image: see jitreg/import/gdb_id.h */
    RECORD_MODULE,
    RECORD_FRAME,
    RECORD_LABELS,
    RECORD_SAMPLE,
    RECORD_BLOCK /* see runtime/alloc/records.h */
};

struct swvi_record {
    uint32_t type;
    uint32_t size; /* of all of it; a multiple of 8 */
    uint64_t id;   /* in a sample, its time */
};

/* Then a key and a value for each label, each with a NUL. */
struct swvi_labels_record {
    struct swvi_record head;
    uint64_t count;
};

struct swvi_sample_record {
    struct swvi_record head;
    uint64_t labels; /* or 0 */
    uint32_t tid, weight, stack_flags;
    uint8_t end, activity;
    uint16_t epoch; /* of the ids */
    char thread_name[RING_NAME_BYTES];
    uint64_t frames[];
};

/*
 * Appends the pieces as one record. The first begins with a struct swvi_record, whose size is
 * filled in on the way. Returns false if no chunk has room. Signal-safe.
 */
bool swvi_ring_append(struct swvi_ring *ring, const struct swvi_piece *pieces, size_t count);

/* Wakes the recorder, if it awaits a call for one of these reasons. Never waits. Signal-safe. */
void swvi_ring_call(struct swvi_ring *ring, uint32_t reasons);

/* For the reader: has all waiting time so far sent soon. The second call tells when it has been. */
static inline void swvi_ring_ask_flush(struct swvi_ring *ring)
{
    ring->flushes_asked++;
    if (ring->holds_back)
        SYSTEM(futex, &ring->flushes_asked, FUTEX_WAKE, 1);
}

static inline bool swvi_ring_is_flushed(const struct swvi_ring *ring)
{
    return !ring->holds_back || ring->flushes_done == ring->flushes_asked;
}

/* A process that is stopped or dead never answers, so no reader waits for longer than this. */
#define RING_FLUSH_PATIENCE_NS (200 * NS_PER_MS)

static inline void swvi_ring_await_flush(const struct swvi_ring *ring, uint64_t asked_ns)
{
    while (!swvi_ring_is_flushed(ring) &&
           swvi_clock_ns(CLOCK_MONOTONIC) - asked_ns < RING_FLUSH_PATIENCE_NS)
        swvi_nap_us(200);
}

/* Wakes the recorder's keeper of perf events. Signal-safe. */
void swvi_ring_bell(struct swvi_event_table *table);

/*
 * The periods that a sample must weigh to be worth its room: 1 until the ring is half full, and
 * then ever more, up to 256. 0 if a large record might not fit. Signal-safe.
 */
uint32_t swvi_ring_least_weight(const struct swvi_ring *ring);

#endif
