/*
 * A collector frees a block long after it has died, and until then a heap may hold more garbage
 * than live data. To run the collector would change the program, so the garbage is estimated.
 *
 * A collector finishes a cycle before the program has allocated much more than the heap holds. So a
 * block that is older than twice the heap has survived one, and is live. Younger blocks are taken
 * to survive as often as the older blocks of their stack did. One that is younger than any block of
 * its stack was when it was collected is live too: that stack fills a queue or a cache.
 *
 * A stack of which no block was ever collected loses nothing. Ages are in bytes allocated since.
 */
#include <errno.h>
#include <stdlib.h>

#include "profile/live/blocks.h"

struct tally {
    uint64_t held, collected;
};

struct site {
    bool was_collected;
    uint64_t shortest_life;
    struct tally old, doubtful;
    double allowance; /* the bytes of its doubtful blocks that are yet to be kept */
};

struct census {
    struct swvi_block *blocks;
    size_t count;
    uint64_t *clock;    /* the bytes before each block, and last those of all */
    struct site *sites; /* by stack */
    uint64_t old_age;
};

static void find_lives(struct census *census)
{
    for (size_t i = 0; i < census->count; i++) {
        const struct swvi_block *block = &census->blocks[i];
        census->clock[i + 1] = census->clock[i] + block->weight;
        census->old_age += block->state == HELD ? 2 * block->weight : 0;
    }
    for (size_t i = 0; i < census->count; i++) {
        const struct swvi_block *block = &census->blocks[i];
        if (block->state != COLLECTED || block->end <= i)
            continue;
        struct site *site = &census->sites[block->stack];
        size_t end = block->end < census->count ? block->end : census->count;
        uint64_t life = census->clock[end] - census->clock[i + 1];
        if (!site->was_collected || life < site->shortest_life)
            site->shortest_life = life;
        site->was_collected = true;
    }
}

/* NULL if the block says nothing of garbage. */
static struct tally *tally_of(const struct census *census, size_t index)
{
    struct site *site = &census->sites[census->blocks[index].stack];
    uint64_t age = census->clock[census->count] - census->clock[index + 1];
    if (!site->was_collected || age < site->shortest_life)
        return NULL;
    return age > census->old_age ? &site->old : &site->doubtful;
}

/* In a short run no block is old, and the share that has been held so far must do. */
static double bytes_to_keep(const struct site *site)
{
    const struct tally *known =
        site->old.held || site->old.collected ? &site->old : &site->doubtful;
    if (!known->held)
        return 0;
    double share = (double)known->held / (double)(known->held + known->collected);
    return share *
           (double)(site->doubtful.held + (known == &site->old ? site->doubtful.collected : 0));
}

static void drop(const struct census *census, size_t site_count)
{
    for (size_t i = 0; i < census->count; i++) {
        const struct swvi_block *block = &census->blocks[i];
        struct tally *tally = tally_of(census, i);
        if (tally && block->state == HELD)
            tally->held += block->weight;
        if (tally && block->state == COLLECTED)
            tally->collected += block->weight;
    }
    for (size_t i = 0; i < site_count; i++)
        census->sites[i].allowance = bytes_to_keep(&census->sites[i]);
    for (size_t i = 0; i < census->count; i++) {
        struct swvi_block *block = &census->blocks[i];
        struct site *site = &census->sites[block->stack];
        if (block->state != HELD || tally_of(census, i) != &site->doubtful)
            continue;
        if (site->allowance < (double)block->weight / 2)
            block->state = COLLECTED;
        site->allowance -= (double)block->weight;
    }
}

int swvi_blocks_drop_garbage(struct swvi_block *blocks, size_t count)
{
    size_t site_count = 0;
    bool has_collector = false;
    for (size_t i = 0; i < count; i++) {
        site_count = blocks[i].stack < site_count ? site_count : (size_t)blocks[i].stack + 1;
        has_collector |= blocks[i].state == COLLECTED;
    }
    if (!has_collector)
        return 0;
    struct census census = {.blocks = blocks,
                            .count = count,
                            .clock = calloc(count + 1, sizeof *census.clock),
                            .sites = calloc(site_count, sizeof *census.sites)};
    int error = census.clock && census.sites ? 0 : -ENOMEM;
    if (!error) {
        find_lives(&census);
        drop(&census, site_count);
    }
    free(census.clock);
    free(census.sites);
    return error;
}
