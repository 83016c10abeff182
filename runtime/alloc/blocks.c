/*
 * The sampled blocks that have not been freed, in a row of hash tables. Each is four times as large
 * as the one before, and is mapped when a block finds its bucket full in all of those. Nothing is
 * moved or unmapped, so no lock is needed.
 */
#include <sys/mman.h>

#include "runtime/alloc/parts.h"
#include "runtime/signals/system.h"

#define FIRST_BUCKETS ((size_t)128)
#define PLACES 8

struct bucket {
    _Atomic(const void *) blocks[PLACES];
    /* Written after the block's place is claimed, but before the program has the block to free. */
    uint64_t serials[PLACES];
};

static _Atomic(struct bucket *) tables[8];

_Atomic uint8_t swvi_block_counts[1 << 16];

/* A count that has reached its limit stays there. */
static void change_count(const void *block, int change)
{
    _Atomic uint8_t *count = swvi_block_count(block);
    uint8_t old = *count;
    while (old != UINT8_MAX && !atomic_compare_exchange_weak(count, &old, (uint8_t)(old + change)))
        continue;
}

static size_t buckets_in(size_t table)
{
    return FIRST_BUCKETS << 2 * table;
}

static struct bucket *bucket_of(const void *block, size_t table)
{
    return &tables[table][swvi_hash(table, (uintptr_t)block) >> 32 & (buckets_in(table) - 1)];
}

static bool provide(size_t table)
{
    if (tables[table])
        return true;
    size_t size = buckets_in(table) * sizeof(struct bucket);
    long memory = SYSTEM(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct bucket *none = NULL;
    if (memory >= 0 &&
        !atomic_compare_exchange_strong(&tables[table], &none, (struct bucket *)memory))
        SYSTEM(munmap, memory, size);
    return memory >= 0;
}

bool swvi_blocks_add(const void *block, uint64_t serial)
{
    for (size_t table = 0; table < ARRAY_LENGTH(tables) && provide(table); table++) {
        struct bucket *bucket = bucket_of(block, table);
        for (size_t i = 0; i < PLACES; i++) {
            const void *none = NULL;
            if (!bucket->blocks[i] &&
                atomic_compare_exchange_strong(&bucket->blocks[i], &none, block)) {
                bucket->serials[i] = serial;
                change_count(block, 1);
                return true;
            }
        }
    }
    return false;
}

uint64_t swvi_blocks_take(const void *block)
{
    for (size_t table = 0; block && table < ARRAY_LENGTH(tables) && tables[table]; table++) {
        struct bucket *bucket = bucket_of(block, table);
        for (size_t i = 0; i < PLACES; i++) {
            if (bucket->blocks[i] == block) {
                uint64_t serial = bucket->serials[i];
                bucket->blocks[i] = NULL;
                change_count(block, -1);
                return serial;
            }
        }
    }
    return 0;
}
