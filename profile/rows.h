/*
 * A table: a growing array whose items are known by number, with an optional index that finds equal
 * items. Number 0 is an all-zero item that means "none". A call that fails returns 0 and sets the
 * error variable that was given to swvi_rows_init. So a whole batch of work needs one check, and no
 * number is ever out of range.
 */
#ifndef SWV_PROFILE_ROWS_H
#define SWV_PROFILE_ROWS_H

#include "base/hash_table.h"

enum {
    MAX_ROWS = 1 << 28
};

struct rows {
    void *items;
    uint32_t count; /* item 0 included */
    uint32_t capacity, item_size;
    struct hash_index index; /* of the items that were interned */
    bool holds_text;
    int *error; /* gets the first of -ENOMEM and -EFBIG */
};

#define ROW_AT(table, type, number) ((type *)(table)->items + (number))

/* After a failure here, the table can only be freed. Items must have no padding. */
void swvi_rows_init(struct rows *table, size_t item_size, int *error);
uint32_t swvi_rows_append(struct rows *table, const void *item);

/* The number of an equal item that was interned before, or else of a new copy. */
uint32_t swvi_rows_intern(struct rows *table, const void *item);

/* Interns an array of items. This is faster in a large table, as the cache misses overlap. */
void swvi_rows_intern_all(struct rows *table, const void *items, size_t count, uint32_t *numbers);

/*
 * For a table of uint64_t sums that grows in step with another table: adds the amount to item
 * `number`, or appends the amount if `number` is the next new item.
 */
void swvi_rows_add(struct rows *sums, uint32_t number, uint64_t amount);

/* Frees the index of a table that will only be read from now on. */
void swvi_rows_seal(struct rows *table);
void swvi_rows_free(struct rows *table);

/* A table of strings, which it owns. Interning the empty string gives 0. */
void swvi_texts_init(struct rows *table, int *error);
uint32_t swvi_texts_append(struct rows *table, const char *text, size_t length);
uint32_t swvi_texts_intern(struct rows *table, const char *text, size_t length);

static inline const char *text_at(const struct rows *table, uint32_t number)
{
    return number ? *ROW_AT(table, char *, number) : "";
}

/* calloc that, like the calls above, sets *error if it fails and no error is set yet. */
void *swvi_zeroed(size_t count, size_t item_size, int *error);

#endif
