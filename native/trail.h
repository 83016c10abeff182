/*
 * Trails: the narrow entries that a thread's recent walks used, in the order that they used them.
 * A walk that follows one loads its next entry before it knows the next pc, so the processor runs
 * ahead instead of waiting for the stack and then for the cache at every frame.
 *
 * Trails form a tree, with the innermost frames at its root. Where a walk leaves the trail that it
 * is on, it takes the fork that an earlier walk made there. If there is none it makes one, and lays
 * the rest of its entries over the oldest in the ring.
 *
 * A trail is only a guess: each entry is checked against its key. So it costs only time if a trail
 * is overwritten, if threads share a ring, or if a handler interrupts its use. Signal-safe.
 */
#ifndef SWV_NATIVE_TRAIL_H
#define SWV_NATIVE_TRAIL_H

#include <stdatomic.h>

#include "base/util.h"

/* Further threads share these. A set takes memory only as far as its trails have reached. */
#define TRAIL_SETS 16
#define TRAIL_ENTRIES 8192
#define TRAIL_FORK_BITS 12

struct swvi_trails {
    _Atomic uint16_t forks[1 << TRAIL_FORK_BITS]; /* positions in the ring */
    _Atomic size_t end;                           /* of the newest trail */
    _Alignas(64) _Atomic uint64_t ring[TRAIL_ENTRIES];
};

/* A walk's place among the trails. */
struct swvi_trail {
    struct swvi_trails *all;
    size_t position;
};

extern SIGNAL_SAFE_TLS struct swvi_trails *swvi_own_trails;

struct swvi_trails *swvi_trails_assign(void);

static ALWAYS_INLINE struct swvi_trail swvi_trail_begin(void)
{
    struct swvi_trails *all = swvi_own_trails;
    return (struct swvi_trail){.all = LIKELY(all) ? all : swvi_trails_assign()};
}

static ALWAYS_INLINE _Atomic uint64_t *swvi_trail_slot(const struct swvi_trail *trail)
{
    return &trail->all->ring[trail->position % TRAIL_ENTRIES];
}

static ALWAYS_INLINE uint64_t swvi_trail_guess(const struct swvi_trail *trail)
{
    return atomic_load_explicit(swvi_trail_slot(trail), memory_order_relaxed);
}

/* Takes the fork from the present position for a frame at pc, and returns it. */
static ALWAYS_INLINE _Atomic uint16_t *swvi_trail_turn(struct swvi_trail *trail, uintptr_t pc)
{
    uint64_t mixed = (pc ^ (uint64_t)(trail->position % TRAIL_ENTRIES) << 32) * 0x9e3779b97f4a7c15U;
    _Atomic uint16_t *fork = &trail->all->forks[mixed >> (64 - TRAIL_FORK_BITS)];
    trail->position = atomic_load_explicit(fork, memory_order_relaxed);
    return fork;
}

/* Makes a fork lead to a new trail, which the walk must then lay and end. */
static ALWAYS_INLINE void swvi_trail_open(struct swvi_trail *trail, _Atomic uint16_t *fork)
{
    trail->position = atomic_load_explicit(&trail->all->end, memory_order_relaxed);
    atomic_store_explicit(fork, (uint16_t)trail->position, memory_order_relaxed);
}

static ALWAYS_INLINE void swvi_trail_lay(struct swvi_trail *trail, uint64_t entry)
{
    atomic_store_explicit(swvi_trail_slot(trail), entry, memory_order_relaxed);
    trail->position++;
}

static ALWAYS_INLINE void swvi_trail_end(const struct swvi_trail *trail)
{
    atomic_store_explicit(&trail->all->end, trail->position, memory_order_relaxed);
}

#endif
