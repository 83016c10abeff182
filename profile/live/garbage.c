/*
 * A collector frees a block long after it has died, and until then a heap may hold more garbage
 * than live data. To run the collector would change the program, so the garbage is estimated.
 *
 * The blocks that were collected show how far the collector has got. A held block that a whole
 * cycle has passed over is *old*, and is live. The younger ones are *doubtful*, and are taken to
 * survive as often as the old blocks of their stack did. A stack that is too new to tell goes by
 * its kin. A block that is younger than any of its stack was when it was collected is live too:
 * that stack fills a queue or a cache.
 *
 * Ages are in bytes allocated since.
 */
#include <errno.h>
#include <stdlib.h>

#include "profile/live/blocks.h"
#include "profile/rows.h"

struct tally {
    uint64_t held, collected;
};

/* The blocks of one stack, or of all stacks that are kin. */
struct site {
    bool was_collected;
    uint64_t shortest_life, longest_life;
    struct tally old;
    struct tally reached; /* by the last cycle or an earlier one; the last may not have ended */
    uint64_t doubtful;    /* bytes, held or collected */
    uint64_t kept;        /* of those, so far */
};

struct census {
    struct swvi_block *blocks;
    size_t count;
    uint64_t *clock;           /* the bytes before each block, and last those of all */
    struct site *stacks, *kin; /* by the numbers in a block */
    size_t reached, passed;    /* how many blocks the last cycle saw, and the one before it */
    uint64_t held;
};

static uint64_t age_at(const struct census *census, size_t index, uint64_t end)
{
    return census->clock[end < census->count ? end : census->count] - census->clock[index + 1];
}

/* A cycle that was freeing blocks before a later one's garbage was even made has ended. */
static void find_cycles(struct census *census)
{
    for (size_t i = 0; i < census->count; i++) {
        const struct swvi_block *block = &census->blocks[i];
        census->clock[i + 1] = census->clock[i] + block->weight;
        census->held += block->state == HELD ? block->weight : 0;
        census->reached = block->state == COLLECTED ? i + 1 : census->reached;
    }
    for (size_t i = 0; i < census->reached; i++)
        if (census->blocks[i].state == COLLECTED && census->blocks[i].end < census->reached)
            census->passed = i + 1;
}

static void note_life(struct site *site, uint64_t life)
{
    if (!site->was_collected || life < site->shortest_life)
        site->shortest_life = life;
    if (life > site->longest_life)
        site->longest_life = life;
    site->was_collected = true;
}

static void find_lives(struct census *census)
{
    for (size_t i = 0; i < census->count; i++) {
        const struct swvi_block *block = &census->blocks[i];
        if (block->state == COLLECTED && block->end > i && block->weight) {
            note_life(&census->stacks[block->stack], age_at(census, i, block->end));
            note_life(&census->kin[block->kin], age_at(census, i, block->end));
        }
    }
}

/*
 * A generational collector passes over its elder garbage too, but only until the program has
 * allocated about as much again as the heap holds.
 */
static bool is_old(const struct census *census, const struct site *site, size_t index)
{
    uint64_t age = age_at(census, index, census->count);
    return index < census->passed && (age > site->longest_life || age > 2 * census->held);
}

static bool is_queued(const struct census *census, const struct site *site, size_t index)
{
    return age_at(census, index, census->count) < site->shortest_life;
}

static void add(struct tally *tally, const struct swvi_block *block)
{
    tally->held += block->state == HELD ? block->weight : 0;
    tally->collected += block->state == COLLECTED ? block->weight : 0;
}

static void count_in(const struct census *census, struct site *site, size_t index)
{
    if (is_old(census, site, index))
        add(&site->old, &census->blocks[index]);
    if (index < census->reached && !is_queued(census, site, index))
        add(&site->reached, &census->blocks[index]);
}

static bool has_any(const struct tally *tally)
{
    return tally->held || tally->collected;
}

/* The site whose record decides the fate of a block. */
static struct site *judge_of(const struct census *census, size_t index)
{
    struct site *stack = &census->stacks[census->blocks[index].stack];
    bool has_only_survived = stack->reached.held && !stack->was_collected;
    return has_any(&stack->old) || has_only_survived ? stack
                                                     : &census->kin[census->blocks[index].kin];
}

static bool is_doubtful(const struct census *census, const struct site *site, size_t index)
{
    return site->was_collected && !is_old(census, site, index) && !is_queued(census, site, index);
}

static double share_that_survives(const struct site *site)
{
    const struct tally *known = has_any(&site->old) ? &site->old : &site->reached;
    return known->held ? (double)known->held / (double)(known->held + known->collected) : 0;
}

static void drop(const struct census *census)
{
    for (size_t i = 0; i < census->count; i++) {
        count_in(census, &census->stacks[census->blocks[i].stack], i);
        count_in(census, &census->kin[census->blocks[i].kin], i);
    }
    for (size_t i = 0; i < census->count; i++) {
        const struct swvi_block *block = &census->blocks[i];
        if (block->state != FREED && is_doubtful(census, judge_of(census, i), i))
            census->stacks[block->stack].doubtful += block->weight;
    }
    for (size_t i = 0; i < census->count; i++) {
        struct swvi_block *block = &census->blocks[i];
        struct site *stack = &census->stacks[block->stack], *judge = judge_of(census, i);
        if (block->state != HELD || !is_doubtful(census, judge, i))
            continue;
        double allowance = share_that_survives(judge) * (double)stack->doubtful;
        if ((double)stack->kept + (double)block->weight / 2 > allowance)
            block->state = COLLECTED;
        else
            stack->kept += block->weight;
    }
}

/* Replaces each block's digest of its kin by a number. Returns how many numbers there are. */
static size_t number_kin(struct swvi_block *blocks, size_t count, int *error)
{
    struct rows digests;
    swvi_rows_init(&digests, sizeof blocks->kin, error);
    for (size_t i = 0; i < count && !*error; i++)
        blocks[i].kin = swvi_rows_intern(&digests, &blocks[i].kin);
    size_t kin_count = digests.count;
    swvi_rows_free(&digests);
    return kin_count;
}

int swvi_blocks_drop_garbage(struct swvi_block *blocks, size_t count)
{
    size_t stack_count = 0;
    bool has_collector = false;
    for (size_t i = 0; i < count; i++) {
        stack_count = blocks[i].stack < stack_count ? stack_count : (size_t)blocks[i].stack + 1;
        has_collector |= blocks[i].state == COLLECTED;
    }
    if (!has_collector)
        return 0;
    int error = 0;
    size_t kin_count = number_kin(blocks, count, &error);
    struct census census = {.blocks = blocks,
                            .count = count,
                            .clock = calloc(count + 1, sizeof *census.clock),
                            .stacks = calloc(stack_count + kin_count, sizeof *census.stacks)};
    if (!census.clock || !census.stacks)
        error = -ENOMEM;
    if (!error) {
        census.kin = census.stacks + stack_count;
        find_cycles(&census);
        find_lives(&census);
        drop(&census);
    }
    free(census.clock);
    free(census.stacks);
    return error;
}
