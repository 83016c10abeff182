/* Pairing the items of an old list with those of a new one, by keys that are tried in turn. */
#ifndef SWV_PROFILE_DIFF_PAIRING_H
#define SWV_PROFILE_DIFF_PAIRING_H

#include "profile/rows.h"

enum side {
    OLD,
    NEW,
    SIDE_COUNT
};

/* Items are numbered from 1, and errors are handled as in rows.h. */
struct pairing {
    uint32_t count[SIDE_COUNT];    /* item 0 included */
    uint32_t *partner[SIDE_COUNT]; /* by item: one of the other side, or 0 */
    void *context;                 /* for the rules */
    int *error;
};

/* One way to find pairs among the items that have no partner yet. */
struct pairing_rule {
    /* An item whose key is 0 takes no part. */
    uint64_t (*key)(const void *context, enum side side, uint32_t item);
    /* If not NULL, this may refuse a pair. */
    bool (*allows)(const void *context, uint32_t old_item, uint32_t new_item);
    /*
     * If as many items have a key on one side as on the other, they pair up in their order.
     * Without this, just one item must have the key on each side.
     */
    bool in_order;
};

void swvi_pairing_init(struct pairing *pairing, uint32_t old_count, uint32_t new_count,
                       void *context, int *error);
void swvi_pairing_apply(struct pairing *pairing, struct pairing_rule rule);
void swvi_pairing_free(struct pairing *pairing);

/* A number that an item shares with its partner alone. That of item 0 is 0. */
static inline uint64_t pair_number(const struct pairing *pairing, enum side side, uint32_t item)
{
    if (side == OLD || !item)
        return item;
    return pairing->partner[NEW][item] ? pairing->partner[NEW][item] : (uint64_t)item << 32;
}

#endif
