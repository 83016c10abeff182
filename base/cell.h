/*
 * A cell says what some of 16 aligned bytes of the host's memory once held. A list of cells can be
 * compared with memory in one tight loop, in which no load waits for another.
 */
#ifndef SWV_BASE_CELL_H
#define SWV_BASE_CELL_H

#include "base/util.h"

#define CELL_BYTES 16

/* The parts of `place`. Each architecture's recovering_copy.S knows them too. */
#define CELL_MASK 0xffffU     /* a bit for each byte that counts; never 0 */
#define CELL_WILD 0x10000U    /* it was read as an address that may be garbage */
#define CELL_ADDRESS_SHIFT 13 /* the rest is the address, of which the low four bits are 0 */

#define CELL_ADDRESS_LIMIT ((uintptr_t)1 << (64 - CELL_ADDRESS_SHIFT))

struct swvi_cell {
    uint64_t place;
    uint8_t bytes[CELL_BYTES];
};

static inline uint64_t swvi_cell_place(uintptr_t address)
{
    return (address & -(uintptr_t)CELL_BYTES) << CELL_ADDRESS_SHIFT;
}

static inline uintptr_t swvi_cell_address(const struct swvi_cell *cell)
{
    return cell->place >> CELL_ADDRESS_SHIFT & -(uintptr_t)CELL_BYTES;
}

/* Whether two cells are in the same 4 KiB, and were read in the same way. */
static inline bool swvi_cells_are_alike(const struct swvi_cell *one, const struct swvi_cell *other)
{
    uint64_t difference = one->place ^ other->place;
    return !(difference >> (CELL_ADDRESS_SHIFT + 12)) && !(difference & CELL_WILD);
}

#endif
