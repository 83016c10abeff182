/*
 * Chooses the allocations that are samples. The bytes that a thread allocates are cut into
 * stretches, and one byte of each is marked at random. A block weighs the stretches whose marks are
 * in it. So every block's expected weight is its size, whatever the program's rhythm, and a
 * thread's total is off by less than one stretch.
 *
 * Stretches start short and grow to the interval as the process allocates, so that a small program
 * gets enough samples and a busy one pays for few.
 *
 * A block of an interval or more stays out of the stretches, and weighs exactly its size.
 */
#include "runtime/alloc/parts.h"

#define FIRST_STRETCHES_AN_INTERVAL 128
#define STRETCHES_SO_FAR 256 /* a stretch is this part of the bytes so far, large blocks aside */

_Atomic size_t swvi_interval;
static _Atomic uint64_t next_seed;
static _Atomic uint64_t bytes_so_far;

/* It is under one interval, so that no large block gets past the hooks' test. */
SIGNAL_SAFE_TLS size_t swvi_bytes_left;

static SIGNAL_SAFE_TLS struct {
    uint64_t random;     /* 0 until the thread's first allocation */
    uint32_t beyond;     /* the bytes before the next mark, less swvi_bytes_left */
    uint32_t after_mark; /* the bytes between that mark and the end of its stretch */
    uint32_t stretch;    /* its length */
} own;

uint64_t swvi_random_below(uint64_t limit)
{
    own.random += 2; /* it is odd, and so never 0 */
    uint64_t bits = swvi_hash(swvi_hash(0, own.random), 0);
    return (uint64_t)((unsigned __int128)bits * limit >> 64);
}

static uint32_t next_stretch(size_t interval)
{
    uint64_t shortest = interval / FIRST_STRETCHES_AN_INTERVAL;
    uint64_t length = atomic_load_explicit(&bytes_so_far, memory_order_relaxed) / STRETCHES_SO_FAR;
    length = length > shortest ? length : shortest;
    length = length > LEAST_INTERVAL ? length : LEAST_INTERVAL;
    return (uint32_t)(length < interval ? length : interval);
}

/* Returns the bytes between the last mark and the new one. */
static size_t draw_mark(size_t interval)
{
    own.stretch = next_stretch(interval);
    size_t offset = swvi_random_below(own.stretch), gap = own.after_mark + offset;
    own.after_mark = (uint32_t)(own.stretch - 1 - offset);
    return gap;
}

void swvi_bytes_restart(uint64_t seed)
{
    next_seed = swvi_hash(0, seed);
    bytes_so_far = 0;
    own.random = 0;
    swvi_bytes_left = 0;
}

uint64_t swvi_bytes_weigh(size_t size)
{
    size_t interval = atomic_load_explicit(&swvi_interval, memory_order_relaxed);
    size_t before_mark = swvi_bytes_left + size + own.beyond; /* the test has subtracted the size */
    if (!own.random) {
        own.random = swvi_hash(0, next_seed++) | 1;
        own.after_mark = 0;
        before_mark = draw_mark(interval);
    }
    uint64_t weight = size;
    if (size < interval) {
        for (weight = 0; size > before_mark;) {
            weight += own.stretch;
            size -= before_mark + 1;
            before_mark = draw_mark(interval);
        }
        before_mark -= size;
        atomic_fetch_add_explicit(&bytes_so_far, weight, memory_order_relaxed);
    }
    swvi_bytes_left = before_mark < interval ? before_mark : interval - 1;
    own.beyond = (uint32_t)(before_mark - swvi_bytes_left);
    return weight;
}
