/*
 * A tree in a table, in which a node is identified by its parent and its place. A place is a number
 * that the tree's user chooses; in a view, it is that of a struct place.
 */
#ifndef SWV_PROFILE_TREE_H
#define SWV_PROFILE_TREE_H

#include "profile/rows.h"

/* Node 0 is the root, which has no place. A parent's number is lower than its children's. */
struct node {
    uint32_t parent, place;
};

/* Most nodes have one child at most, so only later children go through the table's index. */
struct tree {
    struct rows rows;
    struct rows first_children; /* by node, until the tree is sealed */
};

/* Errors are handled as in rows.h. */
void swvi_tree_init(struct tree *tree, int *error);

/* Finds the node, or adds it. */
uint32_t swvi_tree_child(struct tree *tree, uint32_t parent, uint32_t place);

/* Frees what only swvi_tree_child needs. */
void swvi_tree_seal(struct tree *tree);
void swvi_tree_free(struct tree *tree);

/* Adds each node's weight to all its ancestors'. */
void swvi_tree_accumulate(const struct tree *tree, uint64_t *weights);

/* For walking a tree from its root. Children are in the order of their numbers. */
struct links {
    uint32_t child, sibling;
};

/* Returns an array of links, indexed by node, which the caller frees; or NULL. */
struct links *swvi_tree_link(const struct tree *tree, int *error);

static inline const struct node *node_at(const struct tree *tree, uint32_t number)
{
    return ROW_AT(&tree->rows, struct node, number);
}

#endif
