#include "profile/diff/pairing.h"

#include <stdlib.h>

/* The items that have one key. */
struct group {
    uint32_t size[SIDE_COUNT], first[SIDE_COUNT];
};

void swvi_pairing_init(struct pairing *pairing, uint32_t old_count, uint32_t new_count,
                       void *context, int *error)
{
    *pairing = (struct pairing){{old_count, new_count}, .context = context, .error = error};
    for (enum side side = OLD; side <= NEW; side++)
        pairing->partner[side] = swvi_zeroed(pairing->count[side], sizeof(uint32_t), error);
}

void swvi_pairing_free(struct pairing *pairing)
{
    free(pairing->partner[OLD]);
    free(pairing->partner[NEW]);
}

static void pair_group(struct pairing *pairing, struct pairing_rule rule, const struct group *group,
                       uint32_t *const next[SIDE_COUNT])
{
    if (group->size[OLD] != group->size[NEW] || (group->size[OLD] > 1 && !rule.in_order))
        return;
    for (uint32_t a = group->first[OLD], b = group->first[NEW]; a;
         a = next[OLD][a], b = next[NEW][b]) {
        if (!rule.allows || rule.allows(pairing->context, a, b)) {
            pairing->partner[OLD][a] = b;
            pairing->partner[NEW][b] = a;
        }
    }
}

void swvi_pairing_apply(struct pairing *pairing, struct pairing_rule rule)
{
    int *error = pairing->error;
    struct rows keys;
    swvi_rows_init(&keys, sizeof(uint64_t), error);
    struct group *groups =
        swvi_zeroed((size_t)pairing->count[OLD] + pairing->count[NEW], sizeof *groups, error);
    uint32_t *next[SIDE_COUNT]; /* by item: the next of its group */
    for (enum side side = OLD; side <= NEW; side++) {
        next[side] = swvi_zeroed(pairing->count[side], sizeof(uint32_t), error);
        for (uint32_t i = pairing->count[side] - 1; i > 0 && !*error; i--) {
            uint64_t key = pairing->partner[side][i] ? 0 : rule.key(pairing->context, side, i);
            if (!key)
                continue;
            struct group *group = &groups[swvi_rows_intern(&keys, &key)];
            next[side][i] = group->first[side];
            group->first[side] = i;
            group->size[side]++;
        }
    }
    for (uint32_t i = 1; i < keys.count && !*error; i++)
        pair_group(pairing, rule, &groups[i], next);
    swvi_rows_free(&keys);
    free(groups);
    free(next[OLD]);
    free(next[NEW]);
}
