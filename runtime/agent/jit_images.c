/* Handing the images of GDB's list to the process that names frames, as stacks pass through them.
 */
#include <string.h>

#include "base/sparse.h"
#include "jitreg/import/gdb_id.h"
#include "jitreg/import/gdb_list.h"
#include "runtime/agent/jits.h"
#include "runtime/crash/wire.h"

/* An entry of the ring's `images_sent` has the top of an id, and below that a count of pieces. */
#define PIECES_MASK 0xfffffU

_Static_assert(MAX_IMAGE_BYTES / IMAGE_PIECE_BYTES < PIECES_MASK, "the count must fit");

typedef void image_fn(struct swvi_image_reader *reader, void *user);

static NOINLINE void mark_from(const swv_stack *stack, const swv_frame *frame, image_fn *each,
                               void *user)
{
    struct swvi_image_reader reader;
    if (!swvi_image_reader_open(&reader))
        return;
    for (; frame; frame = swv_stack_next(stack, frame)) {
        if (!swvi_frame_wants_image(frame) || !swvi_image_reader_find(&reader, frame))
            continue;
        ((swv_frame *)frame)->definition = reader.id;
        each(&reader, user);
    }
    swvi_image_reader_close(&reader);
}

/* Gives each frame that has an image its id, and shows `each` that image. */
static void mark_frames(const swv_stack *stack, image_fn *each, void *user)
{
    if (LIKELY(!swvi_gdb_listens))
        return;
    const swv_frame *frame = swv_stack_next(stack, NULL);
    while (frame && !swvi_frame_wants_image(frame))
        frame = swv_stack_next(stack, frame);
    if (frame)
        mark_from(stack, frame, each, user);
}

static bool send_piece(struct swvi_ring *ring, struct swvi_image_reader *reader, uint32_t index)
{
    struct swvi_image_piece piece;
    if (!swvi_image_reader_piece(reader, index, &piece))
        return false;
    struct swvi_record head = {.type = RECORD_IMAGE, .id = piece.id};
    struct swvi_piece parts[] = {
        {&head, sizeof head}, {&piece, sizeof piece}, {reader->buffer, swvi_piece_size(&piece)}};
    return swvi_ring_append(ring, parts, ARRAY_LENGTH(parts));
}

/*
 * Half of the ring is left to samples, so a large image goes on with later ones. Threads that are
 * in the same image may send a piece twice.
 */
static void send_rest(struct swvi_image_reader *reader, void *user)
{
    struct swvi_ring *ring = user;
    _Atomic uint64_t *entry = &ring->images_sent[reader->id / 2 % ARRAY_LENGTH(ring->images_sent)];
    uint64_t tag = reader->id & ~(uint64_t)PIECES_MASK;
    uint32_t count = swvi_piece_count((uint32_t)reader->image.size);
    for (uint32_t tries = 0; tries < count; tries++) {
        uint64_t before = *entry;
        uint32_t sent = (before & ~(uint64_t)PIECES_MASK) == tag ? before & PIECES_MASK : 0;
        if (sent >= count || swvi_ring_least_weight(ring) != 1 || !send_piece(ring, reader, sent))
            return;
        atomic_compare_exchange_strong(entry, &before, tag | (sent + 1));
    }
}

void swvi_agent_send_jit_images(struct swvi_ring *ring, const swv_stack *stack)
{
    mark_frames(stack, send_rest, ring);
}

static char *put(char *to, const void *bytes, size_t size)
{
    return (char *)memcpy(to, bytes, size) + size;
}

/* A piece that cannot be read is sent all the same. The image then fails the check of its id. */
static void copy_for_report(struct swvi_image_reader *reader, void *user)
{
    struct swvi_wired_image **list = user;
    for (const struct swvi_wired_image *image = *list; image; image = image->next)
        if (image->id == reader->id)
            return;
    const struct swvi_wire_record record = {.type = WIRE_IMAGE};
    struct swvi_image_piece piece;
    uint32_t count = swvi_piece_count((uint32_t)reader->image.size);
    size_t size = count * (sizeof record + sizeof piece) + reader->image.size;
    struct swvi_wired_image *image = swvi_map_sparse(sizeof *image + size, 0);
    if (!image)
        return;
    *image = (struct swvi_wired_image){*list, reader->id, size};
    char *to = image->records;
    for (uint32_t i = 0; i < count; i++) {
        swvi_image_reader_piece(reader, i, &piece);
        to = put(put(to, &record, sizeof record), &piece, sizeof piece);
        to = put(to, reader->buffer, swvi_piece_size(&piece));
    }
    *list = image;
}

static void collect(const swv_stack *stack, struct swvi_wired_image **list)
{
    mark_frames(stack, copy_for_report, (void *)list);
}

const struct swvi_jit_image_service swvi_agent_jit_images = {sizeof swvi_agent_jit_images, collect};
