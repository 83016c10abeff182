/*
 * How the recorder hands a calibration to the agent. The agent has no thread and no descriptor, so
 * the parcel goes through a circular buffer beside the ring, and the sampler's handler collects it.
 * A parcel of any size goes in pieces. Neither side ever waits. One parcel travels at a time, and
 * the agent answers it with the result of adopting it.
 */
#ifndef SWV_RUNTIME_AGENT_MAILBOX_H
#define SWV_RUNTIME_AGENT_MAILBOX_H

#include "hosts/parcel.h"
#include "runtime/sampler/ring.h"

#define MAILBOX_NO_ANSWER 1

/* The recorder's side of one parcel. Set the first two fields and zero the rest. */
struct swvi_outbox {
    const struct swvi_calibration *calibration;
    uintptr_t bias;
    size_t done; /* bytes of the parcel */
};

/* Sends what fits. Returns MAILBOX_NO_ANSWER, to be called again; or else swvi_adopt's result. */
int swvi_outbox_poll(struct swvi_outbox *outbox, struct swvi_mailbox *mailbox);

/* The agent's side. Zero it to begin, and again for each new mailbox. */
struct swvi_inbox {
    atomic_bool busy;           /* a thread is collecting; the others go on with their samples */
    uint32_t taken;             /* our own count, since the program may write over the mailbox's */
    struct swvi_parcel *parcel; /* mapped once its size is known; else NULL */
    size_t done, size;          /* in bytes, with its header */
};

/* Collects what has come, and adopts a parcel that is whole. Signal-safe. */
void swvi_inbox_poll(struct swvi_inbox *inbox, struct swvi_mailbox *mailbox);

#endif
