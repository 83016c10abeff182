#include "profile/rows.h"

#include "base/util.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct row_slot {
    uint32_t hash, number;
};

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

static bool grow_index(struct rows *table)
{
    uint32_t count = table->slot_count ? 2 * table->slot_count : 64;
    struct row_slot *slots = swvi_zeroed(count, sizeof *slots, table->error);
    if (!slots)
        return false;
    for (uint32_t i = 0; i < table->slot_count; i++) {
        if (!table->slots[i].number)
            continue;
        uint32_t at = table->slots[i].hash & (count - 1);
        while (slots[at].number)
            at = (at + 1) & (count - 1);
        slots[at] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    return true;
}

static bool holds(const struct rows *table, uint32_t number, const void *key, size_t length)
{
    if (!table->holds_text)
        return memcmp(item_at(table, number), key, length) == 0;
    const char *text = text_at(table, number);
    return strncmp(text, key, length) == 0 && text[length] == '\0';
}

static uint32_t intern(struct rows *table, const void *key, size_t length)
{
    if (table->slots_used >= table->slot_count / 4 * 3 && !grow_index(table))
        return 0;
    uint32_t hash = (uint32_t)swvi_hash_bytes(0, key, length), mask = table->slot_count - 1;
    for (uint32_t at = hash & mask;; at = (at + 1) & mask) {
        struct row_slot *slot = &table->slots[at];
        if (!slot->number) {
            table->slots_used++;
            slot->hash = hash;
            slot->number = table->holds_text ? swvi_texts_append(table, key, length)
                                             : swvi_rows_append(table, key);
            return slot->number;
        }
        if (slot->hash == hash && holds(table, slot->number, key, length))
            return slot->number;
    }
}

uint32_t swvi_rows_intern(struct rows *table, const void *item)
{
    return intern(table, item, table->item_size);
}

void swvi_rows_intern_all(struct rows *table, const void *items, size_t count, uint32_t *numbers)
{
    size_t size = table->item_size;
    for (size_t i = 0; table->slots && i < count; i++) {
        uint64_t hash = swvi_hash_bytes(0, (const char *)items + i * size, size);
        numbers[i] = (uint32_t)hash & (table->slot_count - 1);
        __builtin_prefetch(&table->slots[numbers[i]]);
    }
    for (size_t i = 0; table->slots && i < count; i++)
        __builtin_prefetch(item_at(table, table->slots[numbers[i]].number));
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
    free(table->slots);
    table->slots = NULL;
    table->slot_count = table->slots_used = 0;
}

void swvi_rows_free(struct rows *table)
{
    for (uint32_t i = 1; table->holds_text && i < table->count; i++)
        free(*ROW_AT(table, char *, i));
    free(table->items);
    free(table->slots);
    *table = (struct rows){0};
}
