/* Reading one of the interpreter's frames. Signal-safe. */
#ifndef SWV_HOSTS_PYTHON_FRAME_H
#define SWV_HOSTS_PYTHON_FRAME_H

#include "hosts/python/reader.h"

struct python_frame {
    uintptr_t code, previous;
    intptr_t offset; /* of its instruction, in bytes; up to 3.12, it is -2 before the first */
    uint8_t owner;
};

/* Owners of frames. From this one on, a frame is an entry frame or the like, and runs no function.
 */
#define OWNED_BY_THREAD 0
#define OWNED_BY_GENERATOR 1
#define OWNED_BY_LOOP 3

/* The address is wild unless it is that of a frame of a run. */
bool swvi_python_read_frame(const struct reader *reader, uintptr_t address, bool is_wild,
                            struct python_frame *frame);

static inline bool copy_frame(const struct reader *reader, uintptr_t address, bool is_wild,
                              uint8_t copy[FRAME_BYTES])
{
    size_t first = reader->layout->frame.first, size = reader->layout->frame.end - first;
    return is_wild ? swv_walk_read_wild(reader->walk, copy + first, address + first, size)
                   : swv_walk_read(reader->walk, copy + first, address + first, size);
}

/* From 3.14 the low bits say how the reference is counted. */
static inline uintptr_t code_of(const struct reader *reader, const uint8_t *copy)
{
    return word_at(copy, reader->layout->frame.code) & ~(uintptr_t)3;
}

/* The frames are named only after the whole run has been measured, so these loads can overlap. */
static inline void fetch_code_ahead(const struct reader *reader, const uint8_t *copy)
{
    uintptr_t code = code_of(reader, copy);
    __builtin_prefetch((const void *)(code + reader->layout->header));
    __builtin_prefetch((const void *)(code + reader->layout->code.first_line));
    __builtin_prefetch((const void *)(code + reader->layout->code.lines));
}

#endif
