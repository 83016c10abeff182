#include "symbols/pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "symbols/large_stack.h"

enum {
    BLOCK_BYTES = 64 * 1024,
    RECENT_TEXTS = 2048
};

struct pool_block {
    struct pool_block *next;
    char bytes[];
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
    pool->size += size;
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
    /* The key is the hash, and how many earlier texts have that same hash. */
    uint64_t hash = swvi_hash_bytes(0, text, length), collisions = 0;
    char *copy;
    for (; (copy = swvi_table_get(&pool->strings, hash, collisions)); collisions++)
        if (strncmp(copy, text, length) == 0 && !copy[length])
            return copy;
    copy = swvi_pool_alloc(pool, length + 1);
    if (copy)
        swvi_table_put(pool, &pool->strings, hash, collisions, memcpy(copy, text, length));
    return copy;
}

/* The text at an address is mostly the one that was there before, and comparing beats hashing. */
const char *swvi_intern(struct pool *pool, const char *text)
{
    if (!text)
        return NULL;
    if (!pool->recent && !(pool->recent = swvi_pool_alloc(pool, RECENT_TEXTS * sizeof(char *))))
        return NULL;
    const char **recent = &pool->recent[swvi_hash(0, (uintptr_t)text) % RECENT_TEXTS];
    if (!*recent || strcmp(*recent, text) != 0)
        *recent = swvi_intern_bytes(pool, text, strlen(text));
    return *recent;
}

const char *const *swvi_intern_list(struct pool *pool, const char *const *texts)
{
    size_t count = 0;
    while (texts && texts[count])
        count++;
    const char **copy = swvi_pool_alloc(pool, (count + 1) * sizeof *copy);
    for (size_t i = 0; copy && i < count; i++)
        copy[i] = swvi_intern(pool, texts[i]);
    return copy;
}

void swvi_pool_free(struct pool *pool)
{
    swvi_large_stack_free(pool->demangler_stack);
    for (struct pool_block *block = pool->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    swvi_table_free(&pool->strings);
    *pool = (struct pool){0};
}

void swvi_table_put(struct pool *pool, struct table *table, uint64_t a, uint64_t b, void *value)
{
    if (value && !swvi_table_add(table, a, b, value))
        pool->exhausted = true;
}

bool swvi_reserve(struct pool *pool, void *items_pointer, size_t *capacity, size_t count,
                  size_t item_size)
{
    if (swvi_array_reserve(items_pointer, capacity, count, item_size))
        return true;
    pool->exhausted = true;
    return false;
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
    size_t sorted = 1;
    for (const char *item = items; sorted < count && key_of(item) <= key_of(item + item_size);
         item += item_size)
        sorted++;
    if (sorted < count)
        qsort(items, count, item_size, compare_keys);
}
