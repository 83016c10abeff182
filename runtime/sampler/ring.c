/* The writers' side of the ring. */
#include "runtime/sampler/ring.h"

#include <linux/futex.h>
#include <string.h>

#include "runtime/signals/system.h"

/* With this, an unread ring lasts 32 times as long as it would at the full rate. */
#define CHUNKS_A_DOUBLING 8

/* Samples grow fewer only at eight times this, so a recorder that is called has time to come. */
#define FILLING_CHUNK (RING_CHUNKS / 16)

void swvi_ring_bell(struct swvi_event_table *table)
{
    table->bell++;
    SYSTEM(futex, &table->bell, FUTEX_WAKE, 1);
}

void swvi_ring_call(struct swvi_ring *ring, uint32_t reasons)
{
    if (!(ring->awaited_calls & reasons) || !atomic_exchange(&ring->awaited_calls, 0))
        return;
    ring->calls++;
    swvi_ring_bell(&ring->events);
}

static uint32_t reasons_to_call(const struct swvi_record *record, size_t chunk)
{
    return RING_CALL_RECORD | (record->type == RECORD_MODULE ? RING_CALL_MODULE : 0) |
           (chunk >= FILLING_CHUNK ? RING_CALL_FILLING : 0);
}

static void copy_pieces(unsigned char *to, uint32_t size, const struct swvi_piece *pieces,
                        size_t count)
{
    memset(to + size - 8, 0, 8);
    unsigned char *next = to;
    for (size_t i = 0; i < count; i++) {
        if (pieces[i].size)
            memcpy(next, pieces[i].bytes, pieces[i].size);
        next += pieces[i].size;
    }
    memcpy(to + offsetof(struct swvi_record, size), &size, sizeof size);
}

/* The first chunk with room is taken, so that a ring that is drained in time touches few pages. */
bool swvi_ring_append(struct swvi_ring *ring, const struct swvi_piece *pieces, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    size = (size + 7) & ~(size_t)7;

    for (size_t i = 0; i < RING_CHUNKS; i++) {
        uint32_t used = atomic_load_explicit(&ring->used[i], memory_order_relaxed);
        if (used + size > RING_CHUNK_BYTES ||
            !atomic_compare_exchange_strong_explicit(&ring->used[i], &used, used | RING_CHUNK_HELD,
                                                     memory_order_acquire, memory_order_relaxed))
            continue;
        copy_pieces(ring->chunks[i] + used, (uint32_t)size, pieces, count);
        atomic_store_explicit(&ring->used[i], used + (uint32_t)size, memory_order_release);
        swvi_ring_call(ring, reasons_to_call(pieces[0].bytes, i));
        return true;
    }
    return false;
}

/* Chunks fill in order, so the first with room tells how far the reader is behind. */
uint32_t swvi_ring_least_weight(const struct swvi_ring *ring)
{
    const size_t half = RING_CHUNKS / 2;
    for (size_t i = 0; i < RING_CHUNKS; i++)
        if (atomic_load_explicit(&ring->used[i], memory_order_relaxed) < RING_CHUNK_BYTES / 4)
            return i < half ? 1 : 2U << (i - half) / CHUNKS_A_DOUBLING;
    return 0;
}
