/*
 * How a recorded process and its recorder agree on perf events. The recorder opens them, so that
 * the process takes no descriptor for one, and makes no call that its sandbox may kill it for.
 *
 * Each thread that the sampler knows has a slot, in which it says whether it wants an event. A
 * thread with no slot is a *stranger*: it was started past our hooks, and the recorder seeks it
 * out.
 */
#ifndef SWV_RUNTIME_SAMPLER_EVENT_TABLE_H
#define SWV_RUNTIME_SAMPLER_EVENT_TABLE_H

#include <stdatomic.h>
#include <stdint.h>

#define EVENT_SLOTS 4096
#define EVENT_STRANGERS 16

enum swvi_slot_state {
    SLOT_IDLE,     /* there is no event */
    SLOT_WANTED,   /* by the thread, which may still take that back */
    SLOT_SERVED,   /* by the recorder, before it opens the event */
    SLOT_REFUSED,  /* by the recorder, for good */
    SLOT_UNWANTED, /* by the thread; the recorder closes the event, and then makes the slot idle */
};

/* A slot's word is a thread id above a state, so that both change at once. 0 is a free slot. */
#define SLOT_STATE_BITS 3
#define SLOT_STATE_MASK ((1U << SLOT_STATE_BITS) - 1)
#define SLOT_WORD(tid, state) ((uint32_t)(tid) << SLOT_STATE_BITS | (state))
#define SLOT_TID(word) ((int32_t)((word) >> SLOT_STATE_BITS))
#define SLOT_STATE(word) ((word)&SLOT_STATE_MASK)

struct swvi_event_slot {
    _Atomic uint32_t word;  /* a futex, which the recorder wakes when it has closed the event */
    _Atomic uint32_t waits; /* its voluntary context switches, set by the recorder now and then */
    _Atomic uint32_t uses_spare; /* the event is to raise SPARE_SIGNAL; set before it is wanted */
};

/* Where a blocked thread stands, for a process that may not read that in /proc itself. */
struct swvi_question {
    _Atomic uint32_t asked;    /* counted up once `tid` is set, and only if all are answered */
    _Atomic uint32_t answered; /* a futex: set to `asked` once `text` is */
    _Atomic int32_t tid;
    char text[256]; /* of the thread's `syscall` file; empty if the recorder may not read it */
};

struct swvi_event_table {
    /* Set before the recorder is greeted. */
    uint64_t period_ns;    /* of the events; 0 if none will be wanted */
    uint64_t ring_address; /* in the process, whose exec shows by the end of that mapping */
    int32_t pid;           /* as the process sees it, which in a pid namespace is not as we do */
    uint32_t clock;        /* enum swv_clock */

    _Atomic uint32_t bell;       /* a futex: counted up after a slot has changed */
    _Atomic uint32_t slot_count; /* no later slot has ever been used */
    /* Strangers that the recorder could not signal, for any sampled thread to adopt; or 0. */
    _Atomic int32_t strangers[EVENT_STRANGERS];
    struct swvi_question question;
    struct swvi_event_slot slots[EVENT_SLOTS];
};

#endif
