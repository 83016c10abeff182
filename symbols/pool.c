#include "symbols/pool.h"

#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 64 * 1024
};

struct pool_block {
    struct pool_block *next;
    char bytes[];
};

struct table_slot {
    uint64_t a, b;
    void *value;
};

static char *add_block(struct pool *pool, size_t size)
{
    struct pool_block *block = calloc(1, sizeof *block + size);
    if (!block) {
        pool->exhausted = true;
        return NULL;
    }
    block->next = pool->blocks;
    pool->blocks = block;
    return block->bytes;
}

void *swvi_pool_alloc(struct pool *pool, size_t size)
{
    if (size > BLOCK_BYTES / 4)
        return add_block(pool, size);
    size = size ? (size + 7) & ~(size_t)7 : 8;
    if (size > pool->left) {
        char *bytes = add_block(pool, BLOCK_BYTES);
        if (!bytes)
            return NULL;
        pool->next = bytes;
        pool->left = BLOCK_BYTES;
    }
    pool->next += size;
    pool->left -= size;
    return pool->next - size;
}

void *swvi_pool_copy(struct pool *pool, const void *bytes, size_t size)
{
    void *copy = swvi_pool_alloc(pool, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

const char *swvi_intern_bytes(struct pool *pool, const char *text, size_t length)
{
    uint64_t hash = swvi_hash_bytes(0, text, length), rival = 0;
    char *copy;
    for (; (copy = swvi_table_get(&pool->strings, hash, rival)); rival++)
        if (strncmp(copy, text, length) == 0 && !copy[length])
            return copy;
    copy = swvi_pool_alloc(pool, length + 1);
    if (copy)
        swvi_table_put(pool, &pool->strings, hash, rival, memcpy(copy, text, length));
    return copy;
}

const char *swvi_intern(struct pool *pool, const char *text)
{
    return text ? swvi_intern_bytes(pool, text, strlen(text)) : NULL;
}

void swvi_pool_free(struct pool *pool)
{
    for (struct pool_block *block = pool->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    swvi_table_free(&pool->strings);
    *pool = (struct pool){0};
}

static struct table_slot *probe(const struct table *table, uint64_t a, uint64_t b)
{
    for (size_t i = swvi_hash(swvi_hash(0, a), b);; i++) {
        struct table_slot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->value || (slot->a == a && slot->b == b))
            return slot;
    }
}

void *swvi_table_get(const struct table *table, uint64_t a, uint64_t b)
{
    return table->count ? probe(table, a, b)->value : NULL;
}

static bool grow(struct table *table)
{
    struct table larger = {.count = table->count,
                           .capacity = table->capacity < 16 ? 16 : 2 * table->capacity};
    /* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): doubling cannot reach 0 */
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].value)
            *probe(&larger, table->slots[i].a, table->slots[i].b) = table->slots[i];
    free(table->slots);
    *table = larger;
    return true;
}

void swvi_table_put(struct pool *pool, struct table *table, uint64_t a, uint64_t b, void *value)
{
    if (!value)
        return;
    if (3 * table->count >= 2 * table->capacity && !grow(table)) {
        pool->exhausted = true;
        return;
    }
    *probe(table, a, b) = (struct table_slot){a, b, value};
    table->count++;
}

void swvi_table_free(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}

bool swvi_reserve(struct pool *pool, void *items_pointer, size_t *capacity, size_t count,
                  size_t item_size)
{
    if (count <= *capacity)
        return true;
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    size_t larger = count + count / 2 + 8;
    items = reallocarray(items, larger, item_size);
    if (!items) {
        pool->exhausted = true;
        return false;
    }
    memcpy(items_pointer, &items, sizeof items);
    *capacity = larger;
    return true;
}

static uint64_t key_of(const void *item)
{
    uint64_t key;
    memcpy(&key, item, sizeof key);
    return key;
}

size_t swvi_count_below(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (key_of((const char *)items + middle * item_size) < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static int compare_keys(const void *a, const void *b)
{
    return compare_words(key_of(a), key_of(b));
}

void swvi_sort_by_key(void *items, size_t count, size_t item_size)
{
    if (count)
        qsort(items, count, item_size, compare_keys);
}
