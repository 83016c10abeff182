#include "symbols/generated.h"

#include <stdlib.h>
#include <string.h>

/* One piece's stay at its addresses. */
struct stay {
    uint64_t from_ns, until_ns;
    uint64_t number; /* in the order of adding */
    struct swvi_named_code piece;
};

/* A JIT may use one slot many thousands of times, so its stays are searched by halving. */
struct place {
    VECTOR(struct stay) stays; /* by rising from_ns */
};

struct latest {
    struct place *place;
    size_t index;
};

static void *find_or_add(struct swvi_generated *all, struct table *table, uint64_t a, uint64_t b,
                         size_t size)
{
    void *item = swvi_table_get(table, a, b);
    if (item)
        return item;
    item = swvi_pool_alloc(&all->places, size);
    if (item && swvi_table_add(table, a, b, item))
        return item;
    all->pool->exhausted = true;
    return NULL;
}

static size_t count_begun(const struct place *place, uint64_t time_ns)
{
    return time_ns == FOREVER ? place->stays.count
                              : swvi_count_below(place->stays.items, place->stays.count,
                                                 sizeof(struct stay), time_ns + 1);
}

void swvi_generated_add(struct swvi_generated *all, const struct swvi_named_code *piece)
{
    if (piece->start >= piece->end)
        return;
    struct place *place = find_or_add(all, &all->by_range, piece->start, piece->end, sizeof *place);
    struct latest *latest = find_or_add(all, &all->latest, piece->start, 0, sizeof *latest);
    if (!place || !latest)
        return;
    if (!place->stays.count &&
        !PUSH(all->pool, all->spans, (struct span){piece->start, piece->end, place, NULL}))
        return;
    struct stay stay = {piece->from_ns, FOREVER, all->count++, *piece};
    size_t index = count_begun(place, piece->from_ns);
    if (!PUSH(all->pool, place->stays, stay))
        return;
    struct stay *at = place->stays.items + index;
    memmove(at + 1, at, (place->stays.count - 1 - index) * sizeof stay);
    *at = stay;
    *latest = (struct latest){place, index};
}

void swvi_generated_end(struct swvi_generated *all, uintptr_t start, uint64_t until_ns)
{
    const struct latest *latest = swvi_table_get(&all->latest, start, 0);
    struct stay *stay = latest && latest->place ? &latest->place->stays.items[latest->index] : NULL;
    if (stay && until_ns < stay->until_ns)
        stay->until_ns = until_ns;
}

static bool is_later(const struct stay *a, const struct stay *b)
{
    return a->from_ns != b->from_ns ? a->from_ns > b->from_ns : a->number > b->number;
}

const struct swvi_named_code *swvi_generated_find(struct swvi_generated *all, uintptr_t address,
                                                  uint64_t time_ns, uint64_t *until_ns)
{
    if (all->indexed != all->spans.count) {
        for (size_t i = 0; i < all->spans.count; i++)
            all->spans.items[i].outer = NULL;
        swvi_spans_index(&all->spans);
        all->indexed = all->spans.count;
    }
    const struct stay *found = NULL;
    uint64_t change_ns = FOREVER;
    FOR_SPANS_AT(span, &all->spans, address)
    {
        const struct place *place = span->item;
        const struct stay *stays = place->stays.items;
        size_t begun = count_begun(place, time_ns);
        if (begun && (!found || is_later(&stays[begun - 1], found)))
            found = &stays[begun - 1];
        if (begun < place->stays.count && stays[begun].from_ns < change_ns)
            change_ns = stays[begun].from_ns;
    }
    if (found && found->until_ns != FOREVER && found->until_ns <= time_ns)
        found = NULL;
    if (until_ns)
        *until_ns = found && found->until_ns < change_ns ? found->until_ns : change_ns;
    return found ? &found->piece : NULL;
}

void swvi_generated_free(struct swvi_generated *all)
{
    for (size_t i = 0; i < all->spans.count; i++)
        free(((struct place *)all->spans.items[i].item)->stays.items);
    free(all->spans.items);
    swvi_table_free(&all->by_range);
    swvi_table_free(&all->latest);
    swvi_pool_free(&all->places);
    *all = (struct swvi_generated){.pool = all->pool};
}
