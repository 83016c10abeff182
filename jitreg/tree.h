/*
 * A set of disjoint address ranges: a B+ tree that readers search while a writer changes it.
 *
 * A node's keys never change. A writer builds new nodes from the leaf up, as far as keys differ,
 * and links them in with one store; most changes copy one leaf.
 */
#ifndef SWV_JITREG_TREE_H
#define SWV_JITREG_TREE_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "jitreg/reclaim.h"

#define SWVI_FANOUT 32

/* Nodes are at least a quarter full, so these hold more ranges than memory does. */
#define SWVI_MAX_LEVELS 16

struct swvi_range {
    struct swvi_retired retired;
    uintptr_t start, end;
};

struct swvi_node {
    struct swvi_retired retired;
    uint32_t count;
    uint32_t height;             /* 0 for a leaf */
    uintptr_t keys[SWVI_FANOUT]; /* the lowest start under each link */
    /*
     * Child nodes; in a leaf, ranges. NULL marks a range that was removed when there was no memory
     * to rebuild the leaf. Its key stays, and no other range covers that key.
     */
    void *_Atomic links[SWVI_FANOUT];
};

struct swvi_tree {
    void *_Atomic root;
};

/* The index of the last key at or below address, or 0 if there is none. */
static inline uint32_t swvi_node_search(const struct swvi_node *node, uintptr_t address)
{
    /* Counting has no branch to mispredict, and its loads do not wait for each other. */
    uint32_t index = 0;
    for (uint32_t i = 8; i < node->count; i += 8)
        index += node->keys[i] <= address ? 8 : 0;
    uint32_t end = index + 8 < node->count ? index + 8 : node->count;
    for (uint32_t i = index + 1; i < end; i++)
        index += node->keys[i] <= address;
    return index;
}

/* The range that holds address, or NULL. Inside a read or a write; signal-safe. */
static inline struct swvi_range *swvi_tree_find(struct swvi_tree *tree, uintptr_t address)
{
    struct swvi_node *node = atomic_load(&tree->root);
    if (!node)
        return NULL;
    while (node->height) {
        node = atomic_load(&node->links[swvi_node_search(node, address)]);
        /* Without this, the node's header, keys and link would miss the cache one after another. */
#pragma GCC unroll 16
        for (size_t offset = 64; offset < sizeof *node + 48; offset += 64)
            __builtin_prefetch((const void *)((uintptr_t)node + offset));
    }
    struct swvi_range *range = atomic_load(&node->links[swvi_node_search(node, address)]);
    return range && range->start <= address && address < range->end ? range : NULL;
}

/* New nodes that readers cannot reach yet. */
struct swvi_change {
    void *_Atomic *link; /* storing `top` here makes the change */
    void *top;
    struct swvi_node *made[2 * SWVI_MAX_LEVELS + 1], *replaced[2 * SWVI_MAX_LEVELS];
    unsigned made_count, replaced_count;
};

/*
 * Inside a write. Prepares to insert a range; commit or cancel before any other change. Returns 0,
 * -EEXIST or -ENOMEM.
 */
int swvi_tree_prepare(struct swvi_tree *tree, struct swvi_range *range, struct swvi_change *change);
void swvi_tree_commit(struct swvi_change *change);
void swvi_tree_cancel(struct swvi_change *change);

/* Inside a write. Unlinks and retires a range that is in the tree; it cannot fail. */
void swvi_tree_remove(struct swvi_tree *tree, struct swvi_range *range);

#endif
