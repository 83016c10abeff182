/*
 * How the recorder hands a calibration to the agent. The agent has no thread and no descriptor, so
 * the parcel goes through a circular buffer beside the ring, and the sampler's handler collects it.
 * A parcel of any size goes in pieces, and neither side ever waits. The agent tries to adopt each
 * parcel until that succeeds, and answers them in order.
 */
#ifndef SWV_RUNTIME_AGENT_MAILBOX_H
#define SWV_RUNTIME_AGENT_MAILBOX_H

#include "hosts/parcel.h"
#include "runtime/sampler/ring.h"

/* The recorder's side. Zero it to begin. */
struct swvi_outbox {
    uint32_t posted, heard;                     /* parcels, and their answers */
    const struct swvi_calibration *calibration; /* of a parcel that is partly sent, or NULL */
    uintptr_t bias;
    size_t done; /* bytes of that parcel */
};

/* Begins to send a parcel, and gives it a ticket. Returns 0, -EAGAIN or -ENOMEM (too large). */
int swvi_outbox_post(struct swvi_outbox *outbox, struct swvi_mailbox *mailbox,
                     const struct swvi_calibration *calibration, uintptr_t bias, uint32_t *ticket);

/* Sends more of a parcel that did not fit. */
void swvi_outbox_send(struct swvi_outbox *outbox, struct swvi_mailbox *mailbox);

/*
 * Takes the answer for a ticket, once it has come and all earlier ones are taken. Its result is 0
 * if the VM has been attached since its time, or -EINVAL.
 */
bool swvi_outbox_hear(struct swvi_outbox *outbox, const struct swvi_mailbox *mailbox,
                      uint32_t ticket, struct swvi_answer *answer);

/* The agent's side. Zero it to begin. All of its calls are signal-safe. */
struct swvi_inbox {
    atomic_bool busy;           /* a thread is collecting; the others go on with their samples */
    atomic_bool has_parcel;     /* one that is unfinished, for threads that have not set `busy` */
    atomic_bool must_release;   /* swvi_release_unloaded may have more to do */
    uint32_t taken, answered;   /* our own counts, since the program may write over the mailbox's */
    uint32_t resting;           /* polls until the next try */
    struct swvi_parcel *parcel; /* mapped once its size is known; else NULL */
    size_t done, size;          /* in bytes, with its header */
    _Atomic size_t kept_count;
    const struct swvi_calibration *kept[SWV_MAX_VMS]; /* one of each build that has come */
};

/* Collects what has come, and adopts the parcels that are whole. */
void swvi_inbox_poll(struct swvi_inbox *inbox, struct swvi_mailbox *mailbox);

/* If a parcel for this build has come before, attaches its VM at the binary's address too. */
bool swvi_inbox_adopt_again(struct swvi_inbox *inbox, const struct swvi_binary *binary);

/* For a new mailbox, while no other thread uses the inbox. What was kept stays. */
void swvi_inbox_restart(struct swvi_inbox *inbox);

#endif
