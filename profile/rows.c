#include "profile/rows.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static uint32_t fail(int *error, int code)
{
    if (!*error)
        *error = code;
    return 0;
}

void *swvi_zeroed(size_t count, size_t item_size, int *error)
{
    void *memory = calloc(count ? count : 1, item_size);
    if (!memory)
        fail(error, -ENOMEM);
    return memory;
}

void swvi_rows_init(struct rows *table, size_t item_size, int *error)
{
    *table = (struct rows){.item_size = (uint32_t)item_size, .capacity = 16, .error = error};
    table->items = swvi_zeroed(table->capacity, item_size, error);
    table->count = table->items != NULL;
}

void swvi_texts_init(struct rows *table, int *error)
{
    swvi_rows_init(table, sizeof(char *), error);
    table->holds_text = true;
}

static void *item_at(const struct rows *table, uint32_t number)
{
    return (char *)table->items + (size_t)number * table->item_size;
}

uint32_t swvi_rows_append(struct rows *table, const void *item)
{
    if (table->count == table->capacity) {
        if (table->capacity >= MAX_ROWS)
            return fail(table->error, -EFBIG);
        void *items = reallocarray(table->items, 2 * (size_t)table->capacity, table->item_size);
        if (!items)
            return fail(table->error, -ENOMEM);
        table->items = items;
        table->capacity *= 2;
    }
    memcpy(item_at(table, table->count), item, table->item_size);
    return table->count++;
}

uint32_t swvi_texts_append(struct rows *table, const char *text, size_t length)
{
    char *copy = strndup(text, length);
    if (!copy)
        return fail(table->error, -ENOMEM);
    uint32_t number = swvi_rows_append(table, &(char *){NULL});
    if (number)
        *ROW_AT(table, char *, number) = copy;
    else
        free(copy);
    return number;
}

struct key {
    const struct rows *table;
    const void *bytes;
    size_t length;
};

static bool row_matches(const void *sought, uint32_t number)
{
    const struct key *key = sought;
    if (!key->table->holds_text)
        return memcmp(item_at(key->table, number), key->bytes, key->length) == 0;
    const char *text = text_at(key->table, number);
    return strncmp(text, key->bytes, key->length) == 0 && text[key->length] == '\0';
}

static uint32_t hash_key(const void *bytes, size_t length)
{
    return (uint32_t)swvi_hash_bytes(0, bytes, length);
}

static uint32_t intern(struct rows *table, const void *bytes, size_t length)
{
    if (!swvi_index_reserve(&table->index))
        return fail(table->error, -ENOMEM);
    uint32_t hash = hash_key(bytes, length);
    struct hash_slot *slot =
        swvi_index_search(&table->index, hash, row_matches, &(struct key){table, bytes, length});
    if (slot->number)
        return slot->number;
    uint32_t number = table->holds_text ? swvi_texts_append(table, bytes, length)
                                        : swvi_rows_append(table, bytes);
    if (number)
        swvi_index_fill(&table->index, slot, hash, number);
    return number;
}

uint32_t swvi_rows_intern(struct rows *table, const void *item)
{
    return intern(table, item, table->item_size);
}

void swvi_rows_intern_all(struct rows *table, const void *items, size_t count, uint32_t *numbers)
{
    size_t size = table->item_size;
    const struct hash_index *index = &table->index;
    uint32_t *hashes = numbers; /* until the last loop */
    for (size_t i = 0; index->slots && i < count; i++) {
        hashes[i] = hash_key((const char *)items + i * size, size);
        __builtin_prefetch(swvi_index_first_slot(index, hashes[i]));
    }
    for (size_t i = 0; index->slots && i < count; i++)
        __builtin_prefetch(item_at(table, swvi_index_first_slot(index, hashes[i])->number));
    for (size_t i = 0; i < count; i++)
        numbers[i] = intern(table, (const char *)items + i * size, size);
}

void swvi_rows_add(struct rows *sums, uint32_t number, uint64_t amount)
{
    if (number < sums->count)
        *ROW_AT(sums, uint64_t, number) += amount;
    else
        swvi_rows_append(sums, &amount);
}

uint32_t swvi_texts_intern(struct rows *table, const char *text, size_t length)
{
    return length ? intern(table, text, length) : 0;
}

void swvi_rows_seal(struct rows *table)
{
    swvi_index_free(&table->index);
}

void swvi_rows_free(struct rows *table)
{
    for (uint32_t i = 1; table->holds_text && i < table->count; i++)
        free(*ROW_AT(table, char *, i));
    free(table->items);
    swvi_index_free(&table->index);
    *table = (struct rows){0};
}
