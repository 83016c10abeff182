#include "jitreg/tree.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A node with fewer entries than this is merged with a neighbour. */
#define MIN_COUNT (SWVI_FANOUT / 4)

/* The way to one entry of a leaf. Level 0 is the root. */
struct path {
    struct swvi_node *nodes[SWVI_MAX_LEVELS];
    uint32_t indexes[SWVI_MAX_LEVELS];
    int leaf;
};

/* The entries of up to two nodes, while they are put together. */
struct entries {
    uint32_t count;
    uintptr_t keys[2 * SWVI_FANOUT];
    void *links[2 * SWVI_FANOUT];
};

/* In one node, `added` entries take the place of `removed` ones at `index`. */
struct splice {
    uint32_t index, removed, added;
    uintptr_t keys[2];
    void *links[2];
};

static bool descend(struct swvi_tree *tree, uintptr_t address, struct path *path)
{
    struct swvi_node *node = atomic_load(&tree->root);
    if (!node)
        return false;
    for (path->leaf = 0;; path->leaf++) {
        uint32_t index = swvi_node_search(node, address);
        path->nodes[path->leaf] = node;
        path->indexes[path->leaf] = index;
        if (!node->height)
            return true;
        node = atomic_load(&node->links[index]);
    }
}

static void append(struct entries *to, const uintptr_t *keys, const void *links, uint32_t count)
{
    memcpy(to->keys + to->count, keys, count * sizeof *keys);
    memcpy(to->links + to->count, links, count * sizeof(void *));
    to->count += count;
}

static void append_node(struct entries *to, const struct swvi_node *node, uint32_t from,
                        uint32_t end)
{
    append(to, node->keys + from, (const void *)(node->links + from), end - from);
}

/* Makes as many nodes as the entries need, and lists them as the entries that `above` adds. */
static bool make_nodes(struct swvi_change *change, const struct entries *entries, uint32_t height,
                       struct splice *above)
{
    above->added = (entries->count + SWVI_FANOUT - 1) / SWVI_FANOUT;
    for (uint32_t i = 0, from = 0; i < above->added; i++) {
        struct swvi_node *node = malloc(sizeof *node);
        if (!node)
            return false;
        change->made[change->made_count++] = node;
        node->height = height;
        node->count = (entries->count - from) / (above->added - i);
        memcpy(node->keys, entries->keys + from, node->count * sizeof *node->keys);
        memcpy((void *)node->links, entries->links + from, node->count * sizeof(void *));
        above->keys[i] = entries->keys[from];
        above->links[i] = node;
        from += node->count;
    }
    return true;
}

/* Applies the splice to a copy of the node at this level, and turns it into its parent's splice. */
static bool copy_level(struct swvi_change *change, const struct path *path, int level,
                       struct splice *splice)
{
    struct swvi_node *node = path->nodes[level], *left = NULL, *right = NULL;
    uint32_t place = level ? path->indexes[level - 1] : 0;
    if (level && node->count - splice->removed + splice->added < MIN_COUNT) {
        struct swvi_node *parent = path->nodes[level - 1];
        if (place)
            left = atomic_load(&parent->links[--place]);
        else
            right = atomic_load(&parent->links[1]);
        change->replaced[change->replaced_count++] = left ? left : right;
    }
    change->replaced[change->replaced_count++] = node;

    struct entries entries;
    entries.count = 0;
    if (left)
        append_node(&entries, left, 0, left->count);
    append_node(&entries, node, 0, splice->index);
    append(&entries, splice->keys, splice->links, splice->added);
    append_node(&entries, node, splice->index + splice->removed, node->count);
    if (right)
        append_node(&entries, right, 0, right->count);

    splice->index = place;
    splice->removed = left || right ? 2 : 1;
    if (level || !node->height || entries.count > 1)
        return make_nodes(change, &entries, node->height, splice);
    /* A root that is left with one child is replaced by that child. */
    splice->added = 1;
    splice->links[0] = entries.links[0];
    return true;
}

static bool make_root(struct swvi_change *change, uint32_t height, struct splice *splice)
{
    struct entries entries;
    entries.count = 0;
    append(&entries, splice->keys, splice->links, splice->added);
    return make_nodes(change, &entries, height, splice);
}

/* Builds new nodes upwards. Returns the link that must point to splice->links[0], or NULL. */
static void *_Atomic *build(struct swvi_tree *tree, struct swvi_change *change,
                            const struct path *path, struct splice *splice)
{
    if (!path)
        return make_root(change, 0, splice) ? &tree->root : NULL;
    for (int level = path->leaf; level > 0; level--) {
        if (!copy_level(change, path, level, splice))
            return NULL;
        struct swvi_node *parent = path->nodes[level - 1];
        if (splice->removed == 1 && splice->added == 1 &&
            splice->keys[0] == parent->keys[splice->index])
            return &parent->links[splice->index];
    }
    if (!copy_level(change, path, 0, splice) ||
        (splice->added == 2 && !make_root(change, path->nodes[0]->height + 1, splice)))
        return NULL;
    return &tree->root;
}

void swvi_tree_cancel(struct swvi_change *change)
{
    while (change->made_count)
        free(change->made[--change->made_count]);
}

void swvi_tree_commit(struct swvi_change *change)
{
    atomic_store(change->link, change->top);
    while (change->replaced_count)
        swvi_retire(&change->replaced[--change->replaced_count]->retired);
}

/* Prepares to splice the path's leaf, or with no path to make the first one. */
static int prepare(struct swvi_tree *tree, const struct path *path, struct splice splice,
                   struct swvi_change *change)
{
    change->made_count = change->replaced_count = 0;
    change->link = build(tree, change, path, &splice);
    change->top = splice.added ? splice.links[0] : NULL;
    if (change->link)
        return 0;
    swvi_tree_cancel(change);
    return -ENOMEM;
}

static int drop_entry(struct swvi_tree *tree, const struct path *path)
{
    struct swvi_change change;
    struct splice splice = {.index = path->indexes[path->leaf], .removed = 1};
    int error = prepare(tree, path, splice, &change);
    if (!error)
        swvi_tree_commit(&change);
    return error;
}

int swvi_tree_prepare(struct swvi_tree *tree, struct swvi_range *range, struct swvi_change *change)
{
    struct splice splice = {.added = 1, .keys = {range->start}, .links = {range}};
    struct path path;
    while (descend(tree, range->end - 1, &path)) {
        struct swvi_node *leaf = path.nodes[path.leaf];
        uint32_t index = path.indexes[path.leaf];
        if (leaf->keys[index] >= range->end)
            return prepare(tree, &path, splice, change);
        const struct swvi_range *before = atomic_load(&leaf->links[index]);
        if (before) {
            splice.index = index + 1;
            return before->end > range->start ? -EEXIST : prepare(tree, &path, splice, change);
        }
        if (drop_entry(tree, &path))
            return -ENOMEM;
    }
    return prepare(tree, NULL, splice, change);
}

void swvi_tree_remove(struct swvi_tree *tree, struct swvi_range *range)
{
    struct path path;
    if (!descend(tree, range->start, &path))
        return;
    /*
     * If there is no memory for a new leaf, only the link is cleared. A later insertion at that
     * place removes the key.
     */
    if (drop_entry(tree, &path))
        atomic_store(&path.nodes[path.leaf]->links[path.indexes[path.leaf]], NULL);
    swvi_retire(&range->retired);
}
