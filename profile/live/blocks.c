/*
 * A VM frees all that it has as it shuts down, so "live at the end" means live as that began. What
 * a shutdown frees therefore stays live, unless the program goes on afterwards: a server may well
 * close a VM for each request.
 */
#include "profile/live/blocks.h"

#include <errno.h>
#include <inttypes.h>

#include <stackweave/sampler.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "profile/model.h"

/* A program has gone on if it runs a script, or outlasts the shutdown by either of these. */
#define GONE_ON_NS (2 * NS_PER_SECOND)
#define GONE_ON_BYTES ((uint64_t)4 << 20)

/* A sample's weight has 32 bits, so a larger block is written in pieces. */
#define PIECE_BYTES ((uint64_t)1 << 31)

/* The program may have written anything. No ring has this many records, nor memory such a block. */
#define MOST_AHEAD (1U << 20)
#define MOST_WEIGHT ((uint64_t)1 << 48)

/* Leaves *found NULL for a block that is not of this recording. */
static int find(struct swvi_blocks *blocks, uint64_t serial, struct swvi_block **found)
{
    uint64_t index = serial - blocks->first_serial;
    *found = NULL;
    if (index >= blocks->count + MOST_AHEAD)
        return 0;
    if (!swvi_array_reserve(&blocks->items, &blocks->capacity, index + 1, sizeof *blocks->items))
        return -ENOMEM;
    while (blocks->count <= index)
        blocks->items[blocks->count++] = (struct swvi_block){0};
    *found = &blocks->items[index];
    return 0;
}

static void go_on(struct swvi_blocks *blocks)
{
    blocks->shutdown++;
    blocks->shutdown_ns = 0;
}

static void look_for_life(struct swvi_blocks *blocks, const struct swvi_block_event *event,
                          const struct swvi_sample *sample)
{
    if (!blocks->shutdown_ns || event->flags & BLOCK_IN_SHUTDOWN)
        return;
    bool runs_script = false;
    for (size_t i = 0; i < sample->frame_count; i++)
        runs_script |= sample->frames[i].kind != SWV_KIND_NATIVE;
    blocks->bytes_since += event->weight;
    if (runs_script || sample->time_ns > blocks->shutdown_ns + GONE_ON_NS ||
        blocks->bytes_since > GONE_ON_BYTES + 2 * blocks->interval)
        go_on(blocks);
}

static bool is_in_allocator(const swv_source_frame *frame, uint64_t allocator)
{
    static const char new_prefix[] = "operator new";
    if (frame->kind != SWV_KIND_NATIVE || frame->vm_name)
        return false;
    return frame->flags & SWV_FRAME_TAIL_GAP ||
           (frame->name && strncmp(frame->name, new_prefix, strlen(new_prefix)) == 0) ||
           (frame->module && allocator >= frame->module->start && allocator < frame->module->end);
}

/*
 * All of a VM's objects come from a few of its functions, as all of C++'s come from operator new.
 * With those folded away, the bytes are those of the script or the function that asked.
 */
static void fold_allocator(swv_source_frame *frames, size_t count, uint64_t allocator)
{
    size_t inner = 0;
    while (inner < count && is_in_allocator(&frames[inner], allocator))
        inner++;
    bool has_script = false;
    for (size_t i = inner; i < count; i++)
        has_script |= frames[i].kind != SWV_KIND_NATIVE;
    for (size_t i = 0; i < inner && inner < count && (has_script || !allocator); i++)
        frames[i].flags |= SWV_FRAME_VM_INTERNAL;
}

/* Stacks with no script in them have no kin. */
static uint32_t kin_of(const swv_source_frame *frames, size_t count, uint32_t stack)
{
    uint64_t digest = 0;
    for (const swv_source_frame *frame = frames; frame < frames + count; frame++) {
        if (frame->kind == SWV_KIND_NATIVE)
            continue;
        digest = digest ? digest : swvi_hash(1, (uint32_t)frame->line);
        digest = swvi_hash(digest, (uint32_t)frame->first_line);
        if (frame->source)
            digest = swvi_hash_bytes(digest, frame->source, strlen(frame->source));
    }
    return (uint32_t)(swvi_hash(digest, digest ? 0 : stack) >> 32);
}

int swvi_blocks_made(struct swvi_blocks *blocks, const struct swvi_block_event *event,
                     struct swvi_writer *writer, struct swvi_sample *sample,
                     swv_source_frame *frames)
{
    if (!event->weight || event->weight > MOST_WEIGHT)
        return 0;
    look_for_life(blocks, event, sample);
    fold_allocator(frames, sample->frame_count, event->allocator);
    char size[24];
    snprintf(size, sizeof size, "%" PRIu64, event->size);
    struct swvi_label labels[SWV_MAX_SAMPLE_LABELS + 1] = {{SIZE_LABEL, size}};
    memcpy(labels + 1, sample->labels, sample->label_count * sizeof *labels);
    struct swvi_sample piece = *sample;
    piece.labels = labels;
    piece.label_count++;

    uint64_t first = swvi_writer_sample_count(writer) + 1;
    int error = 0;
    for (uint64_t left = event->weight; left && !error; left -= piece.weight) {
        piece.weight = (uint32_t)(left < PIECE_BYTES ? left : PIECE_BYTES);
        error = swvi_writer_add(writer, &piece);
    }
    struct swvi_block *block = NULL;
    if (!error)
        error = find(blocks, event->serial, &block);
    if (block) {
        block->weight = event->weight;
        block->sample = (uint32_t)first;
        block->pieces = (uint32_t)(swvi_writer_sample_count(writer) + 1 - first);
        block->stack = swvi_writer_last_stack(writer);
        block->kin = kin_of(frames, sample->frame_count, block->stack);
    }
    return error;
}

int swvi_blocks_freed(struct swvi_blocks *blocks, const struct swvi_block_event *event,
                      uint64_t time_ns)
{
    struct swvi_block *block;
    int error = find(blocks, event->serial, &block);
    if (!block)
        return error;
    if (event->flags & BLOCK_IN_SHUTDOWN) {
        block->state = CLOSED;
        block->end = blocks->shutdown;
        blocks->shutdown_ns = time_ns;
        blocks->bytes_since = 0;
    } else {
        block->state = event->flags & BLOCK_COLLECTED ? COLLECTED : FREED;
        block->end = event->next_serial - blocks->first_serial;
    }
    return 0;
}

int swvi_blocks_settle(struct swvi_blocks *blocks, struct swvi_writer *writer, bool has_ended)
{
    if (!has_ended && swvi_clock_ns(CLOCK_MONOTONIC) > blocks->shutdown_ns + GONE_ON_NS)
        go_on(blocks);
    for (size_t i = 0; i < blocks->count; i++)
        if (blocks->items[i].state == CLOSED)
            blocks->items[i].state = blocks->items[i].end == blocks->shutdown ? HELD : FREED;
    int error = swvi_blocks_drop_garbage(blocks->items, blocks->count);
    for (size_t i = 0; i < blocks->count; i++)
        if (blocks->items[i].state == HELD)
            swvi_writer_mark_live(writer, blocks->items[i].sample, blocks->items[i].pieces);
    free(blocks->items);
    *blocks = (struct swvi_blocks){.first_serial = blocks->first_serial + blocks->count,
                                   .interval = blocks->interval};
    return error;
}
