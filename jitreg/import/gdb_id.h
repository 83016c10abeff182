/*
 * The id of an image of GDB's list is a hash of its bytes. A frame that carries the id is named
 * from that image and no other, whatever has become of its address by then. The image goes to the
 * process that names frames in pieces. All of this is signal-safe.
 */
#ifndef SWV_JITREG_IMPORT_GDB_ID_H
#define SWV_JITREG_IMPORT_GDB_ID_H

#include "jitreg/import/gdb_image.h"

/* With their headings, four fill a chunk of the sampler's ring. */
#define IMAGE_PIECE_BYTES (16U * 1024 - 64)

/* Its bytes follow. */
struct swvi_image_piece {
    uint64_t id;
    uint32_t image_size, index;
};

static inline uint32_t swvi_piece_count(uint32_t image_size)
{
    return (uint32_t)(((uint64_t)image_size + IMAGE_PIECE_BYTES - 1) / IMAGE_PIECE_BYTES);
}

/* The index must be below the count. */
static inline size_t swvi_piece_size(const struct swvi_image_piece *piece)
{
    size_t rest = piece->image_size - (size_t)piece->index * IMAGE_PIECE_BYTES;
    return rest < IMAGE_PIECE_BYTES ? rest : IMAGE_PIECE_BYTES;
}

/* An id is this, folded over the pieces from 0 on. It is never 0. */
static inline uint64_t swvi_image_id_add(uint64_t id, const void *piece, size_t size)
{
    return swvi_hash_bytes(id, piece, size) | 1;
}

/* Whether it is a physical frame in generated code that nothing has named. */
static inline bool swvi_frame_wants_image(const swv_frame *frame)
{
    return frame->flags & SWV_FRAME_PHYSICAL && !frame->module && !frame->name && !frame->vm;
}

/* Reads the images of one stack's frames. */
struct swvi_image_reader {
    struct swvi_memory memory;
    void *buffer; /* holds the piece that was read last */
    struct swvi_gdb_image image;
    uint64_t id;
    struct {
        uintptr_t address;
        uint64_t id;
    } seen[8];
};

/* False if no JIT has listed anything, or there is no buffer. Otherwise the reader must be closed.
 */
bool swvi_image_reader_open(struct swvi_image_reader *reader);
void swvi_image_reader_close(struct swvi_image_reader *reader);

/* Moves to the image that holds the frame's code, and returns its id; or 0 if there is none. */
uint64_t swvi_image_reader_find(struct swvi_image_reader *reader, const swv_frame *frame);

/* Reads a piece of that image into the buffer, and fills in its heading. */
bool swvi_image_reader_piece(struct swvi_image_reader *reader, uint32_t index,
                             struct swvi_image_piece *piece);

#endif
