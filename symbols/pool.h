/*
 * A pool is an arena of things that are freed together, with shared strings. It also remembers
 * whether memory ran out, for the arrays and hash tables that are used with it.
 */
#ifndef SWV_SYMBOLS_POOL_H
#define SWV_SYMBOLS_POOL_H

#include "base/hash_table.h"

struct pool {
    struct pool_block *blocks;
    char *next;
    size_t left;
    size_t size; /* of all blocks */
    struct table strings;
    const char **recent; /* strings, by the address of the text that each was last asked for with */
    struct large_stack *demangler_stack; /* made on first use */
    bool exhausted;                      /* an allocation failed, so results may lack something */
};

/* Zeroed memory. These all return NULL, and set `exhausted`, when memory runs out. */
void *swvi_pool_alloc(struct pool *pool, size_t size);
void *swvi_pool_copy(struct pool *pool, const void *bytes, size_t size);

/* The one copy of a text, so that equal strings have equal pointers. NULL gives NULL. */
const char *swvi_intern(struct pool *pool, const char *text);
const char *swvi_intern_bytes(struct pool *pool, const char *text, size_t length);

/* A copy of a list of texts that ends with NULL. */
const char *const *swvi_intern_list(struct pool *pool, const char *const *texts);

void swvi_pool_free(struct pool *pool);

/* swvi_table_add that sets `exhausted` if it fails. A NULL value is not added. */
void swvi_table_put(struct pool *pool, struct table *table, uint64_t a, uint64_t b, void *value);

/* An array on the heap. Zero it to begin, and free(items) to end. */
#define VECTOR(type)                                                  \
    struct {                                                          \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */ \
        size_t count, capacity;                                       \
    }

/* Appends an item, or returns false. */
#define PUSH(pool, vector, ...)                                                  \
    (swvi_reserve(pool, &(vector).items, &(vector).capacity, (vector).count + 1, \
                  sizeof(__typeof__(*(vector).items))) &&                        \
     ((vector).items[(vector).count++] = (__VA_ARGS__), true))

/* swvi_array_reserve that sets `exhausted` if it fails. */
bool swvi_reserve(struct pool *pool, void *items_pointer, size_t *capacity, size_t count,
                  size_t item_size);

static inline int compare_words(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* In items sorted by their first 64-bit field, how many have that field below key. */
size_t swvi_count_below(const void *items, size_t count, size_t item_size, uint64_t key);

/* Sorts items by their first 64-bit field. */
void swvi_sort_by_key(void *items, size_t count, size_t item_size);

#endif
