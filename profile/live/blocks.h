/*
 * The sampled blocks of one process image, in one recording: it writes each as a sample, and in the
 * end decides which were live.
 */
#ifndef SWV_PROFILE_LIVE_BLOCKS_H
#define SWV_PROFILE_LIVE_BLOCKS_H

#include "profile/recording/writer.h"
#include "runtime/alloc/records.h"

struct swvi_block {
    uint64_t weight;         /* 0 if only its end has been read */
    uint64_t end;            /* its place among the blocks as it was freed; for CLOSED, see below */
    uint32_t sample, pieces; /* in the recording */
    uint32_t stack;
    uint32_t kin; /* shared by the stacks of the same script functions that end at one line */
    enum {
        HELD,
        FREED,
        COLLECTED,
        CLOSED /* freed by a VM's shutdown, whose number is in `end` */
    } state;
};

/* Set the first two fields and zero the rest. */
struct swvi_blocks {
    uint64_t first_serial; /* of items[0] */
    uint64_t interval;
    struct swvi_block *items;
    size_t count, capacity;
    uint64_t shutdown;    /* the number of the latest, or of the next if the program has gone on */
    uint64_t shutdown_ns; /* when it last freed a block; 0 if the program has gone on */
    uint64_t bytes_since;
};

/* The sample's frames may be changed. Returns as swvi_writer_add does. */
int swvi_blocks_made(struct swvi_blocks *blocks, const struct swvi_block_event *event,
                     struct swvi_writer *writer, struct swvi_sample *sample,
                     swv_source_frame *frames);

/* Returns 0 or -ENOMEM. */
int swvi_blocks_freed(struct swvi_blocks *blocks, const struct swvi_block_event *event,
                      uint64_t time_ns);

/* Tells the recording which blocks are live, and forgets all of them. Returns 0 or -ENOMEM. */
int swvi_blocks_settle(struct swvi_blocks *blocks, struct swvi_writer *writer, bool has_ended);

/* garbage.c: marks COLLECTED those of the HELD blocks that probably just wait for the collector. */
int swvi_blocks_drop_garbage(struct swvi_block *blocks, size_t count);

#endif
