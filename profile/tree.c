#include "profile/tree.h"

void swvi_tree_init(struct tree *tree, int *error)
{
    swvi_rows_init(&tree->rows, sizeof(struct node), error);
    swvi_rows_init(&tree->first_children, sizeof(uint32_t), error);
}

uint32_t swvi_tree_child(struct tree *tree, uint32_t parent, uint32_t place)
{
    uint32_t first = *ROW_AT(&tree->first_children, uint32_t, parent);
    if (first && node_at(tree, first)->place == place)
        return first;
    struct node node = {parent, place};
    uint32_t number =
        first ? swvi_rows_intern(&tree->rows, &node) : swvi_rows_append(&tree->rows, &node);
    if (number >= tree->first_children.count &&
        swvi_rows_append(&tree->first_children, &(uint32_t){0}) != number)
        return 0;
    if (!first)
        *ROW_AT(&tree->first_children, uint32_t, parent) = number;
    return number;
}

void swvi_tree_seal(struct tree *tree)
{
    swvi_rows_seal(&tree->rows);
    swvi_rows_free(&tree->first_children);
}

void swvi_tree_free(struct tree *tree)
{
    swvi_rows_free(&tree->rows);
    swvi_rows_free(&tree->first_children);
}

void swvi_tree_accumulate(const struct tree *tree, uint64_t *weights)
{
    for (uint32_t i = tree->rows.count - 1; i > 0; i--)
        weights[node_at(tree, i)->parent] += weights[i];
}

struct links *swvi_tree_link(const struct tree *tree, int *error)
{
    struct links *links = swvi_zeroed(tree->rows.count, sizeof *links, error);
    for (uint32_t i = tree->rows.count - 1; links && i > 0; i--) {
        struct links *parent = &links[node_at(tree, i)->parent];
        links[i].sibling = parent->child;
        parent->child = i;
    }
    return links;
}
