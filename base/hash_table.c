#include "base/hash_table.h"

#include <stdlib.h>

#include "base/array.h"

enum {
    FIRST_SLOT_COUNT = 16
};

bool swvi_index_grow(struct hash_index *index)
{
    uint32_t slot_count = index->slot_count ? 2 * index->slot_count : FIRST_SLOT_COUNT;
    if (slot_count <= index->slot_count) /* the count has wrapped around */
        return false;
    struct hash_index larger = {calloc(slot_count, sizeof *larger.slots), slot_count, index->count};
    if (!larger.slots)
        return false;
    for (uint32_t i = 0; i < index->slot_count; i++)
        if (index->slots[i].number)
            *swvi_index_search(&larger, index->slots[i].hash, NULL, NULL) = index->slots[i];
    free(index->slots);
    *index = larger;
    return true;
}

void swvi_index_free(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}

struct table_key {
    const struct table *table;
    uint64_t a, b;
};

static bool entry_matches(const void *sought, uint32_t number)
{
    const struct table_key *key = sought;
    const struct table_entry *entry = &key->table->entries[number - 1];
    return entry->a == key->a && entry->b == key->b;
}

static uint32_t hash_words(uint64_t a, uint64_t b)
{
    return (uint32_t)swvi_hash(swvi_hash(0, a), b);
}

void *swvi_table_get(const struct table *table, uint64_t a, uint64_t b)
{
    if (!table->index.count)
        return NULL;
    struct table_key key = {table, a, b};
    uint32_t number =
        swvi_index_search(&table->index, hash_words(a, b), entry_matches, &key)->number;
    return number ? table->entries[number - 1].value : NULL;
}

bool swvi_table_add(struct table *table, uint64_t a, uint64_t b, void *value)
{
    struct hash_index *index = &table->index;
    uint32_t number = index->count + 1, hash = hash_words(a, b);
    if (!swvi_array_reserve(&table->entries, &table->capacity, number, sizeof *table->entries) ||
        !swvi_index_reserve(index))
        return false;
    table->entries[number - 1] = (struct table_entry){a, b, value};
    swvi_index_fill(index, swvi_index_search(index, hash, NULL, NULL), hash, number);
    return true;
}

void swvi_table_free(struct table *table)
{
    swvi_index_free(&table->index);
    free(table->entries);
    *table = (struct table){0};
}
