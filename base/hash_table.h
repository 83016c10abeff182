/*
 * Hash tables, which allocate and so are not signal-safe. An index finds items that its user keeps
 * in an array, whatever their keys are. A table is an index with such an array, for the common case
 * of a key of two words. Both start out all zero, and neither can remove a single entry.
 */
#ifndef SWV_BASE_HASH_TABLE_H
#define SWV_BASE_HASH_TABLE_H

#include "base/util.h"

/* The hash is kept so that a search seldom reads the wrong item, and growing reads none. */
struct hash_slot {
    uint32_t hash;
    uint32_t number; /* of the user's item, counted from 1; 0 in an empty slot */
};

/* Open addressing with linear probing, at most three quarters full. */
struct hash_index {
    struct hash_slot *slots;
    uint32_t slot_count, count;
};

/* Doubles the slots. Returns false, and leaves the index as it was, if there is no memory. */
bool swvi_index_grow(struct hash_index *index);
void swvi_index_free(struct hash_index *index);

/* Makes room for one more item. Call it before the search whose slot may be filled. */
static inline bool swvi_index_reserve(struct hash_index *index)
{
    return LIKELY(index->count < index->slot_count / 4 * 3) || swvi_index_grow(index);
}

/* The slot at which a search for this hash begins. The index must have slots. */
static inline struct hash_slot *swvi_index_first_slot(const struct hash_index *index, uint32_t hash)
{
    return &index->slots[hash & (index->slot_count - 1)];
}

/*
 * The slot of the item that `matches` accepts, or else the empty slot where that item belongs.
 * With `matches` NULL, it is always the empty slot. The index must have slots. This is inlined so
 * that `matches` is inlined too.
 */
static ALWAYS_INLINE struct hash_slot *
swvi_index_search(const struct hash_index *index, uint32_t hash,
                  bool (*matches)(const void *key, uint32_t number), const void *key)
{
    for (uint32_t at = hash;; at++) {
        struct hash_slot *slot = swvi_index_first_slot(index, at);
        if (!slot->number || (matches && slot->hash == hash && matches(key, slot->number)))
            return slot;
    }
}

/* Records a new item in the empty slot that a search for its hash returned. */
static inline void swvi_index_fill(struct hash_index *index, struct hash_slot *slot, uint32_t hash,
                                   uint32_t number)
{
    *slot = (struct hash_slot){hash, number};
    index->count++;
}

/* Maps two words to a pointer. */
struct table {
    struct hash_index index;
    struct table_entry {
        uint64_t a, b;
        void *value;
    } * entries; /* index.count of them, in the order in which they were added */
    size_t capacity;
};

/* NULL if the key is not there. */
void *swvi_table_get(const struct table *table, uint64_t a, uint64_t b);

/* The key must be new. Returns false, and adds nothing, if there is no memory. */
bool swvi_table_add(struct table *table, uint64_t a, uint64_t b, void *value);

/* Leaves the table empty and ready for use. The values are not freed. */
void swvi_table_free(struct table *table);

#endif
