/* The images of GDB's JIT list that a process has sent: see jitreg/import/gdb_id.h. */
#ifndef SWV_SYMBOLS_JIT_IMAGES_H
#define SWV_SYMBOLS_JIT_IMAGES_H

#include "base/hash_table.h"

struct location;
struct swvi_process;

/*
 * Once this many bytes of new images have come, a new generation begins. An image is dropped when a
 * whole generation has passed in which it was neither sent nor used. It is a variable for the
 * tests.
 */
extern size_t swvi_jit_generation_bytes;

/* Zero it to begin. */
struct swvi_jit_images {
    struct table by_id;
    uint64_t generation;
    size_t new_bytes;
};

/*
 * Takes a struct swvi_image_piece and its bytes, which need no alignment and may be damaged. Pieces
 * may come in any order, and again. Returns how many bytes it took, or 0 if they hold no piece.
 * *resend is set if the process must now forget what it has sent. Takes the resolver's lock.
 */
size_t swvi_jit_images_add(struct swvi_process *process, const void *bytes, size_t size,
                           bool *resend);

/* What the image with this id knows of an address, or NULL. Call it with the lock held. */
const struct location *swvi_jit_images_locate(struct swvi_process *process, uint64_t id,
                                              uintptr_t address);

/* Keeps the images, and forgets all that was read from them into the resolver's pool. */
void swvi_jit_images_renew(struct swvi_jit_images *images);

void swvi_jit_images_free(struct swvi_jit_images *images);

#endif
