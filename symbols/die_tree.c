#include "symbols/die_tree.h"

#include <dwarf.h>
#include <stdlib.h>

enum {
    MAX_LINKS = 8,
    MAX_DEPTH = 256
};

/* They are in the order of their addresses, which are the first field of a Dwarf_Die. */
typedef VECTOR(Dwarf_Die) die_list;

static const die_list *children_of(struct die_tree *tree, Dwarf_Die *parent)
{
    die_list *known = swvi_table_get(&tree->children, (uintptr_t)parent->addr, 0), found = {0};
    if (known)
        return known;
    FOR_CHILDREN(child, parent)
    {
        (void)PUSH(tree->pool, found, child);
    }
    die_list kept = {.count = found.count};
    if (found.count)
        kept.items = swvi_pool_copy(tree->pool, found.items, found.count * sizeof(Dwarf_Die));
    free(found.items);
    known = kept.items ? swvi_pool_copy(tree->pool, &kept, sizeof kept) : NULL;
    swvi_table_put(tree->pool, &tree->children, (uintptr_t)parent->addr, 0, known);
    return known;
}

bool swvi_die_parent(struct die_tree *tree, Dwarf_Die *die, Dwarf_Die *parent)
{
    Dwarf_Die above;
    if (!dwarf_diecu(die, &above, NULL, NULL))
        return false;
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        const die_list *children = children_of(tree, &above);
        size_t before = children ? swvi_count_below(children->items, children->count, sizeof *die,
                                                    (uintptr_t)die->addr + 1)
                                 : 0;
        if (!before)
            return false;
        if (children->items[before - 1].addr == die->addr) {
            *parent = above;
            return true;
        }
        above = children->items[before - 1];
    }
    return false;
}

bool swvi_die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *to)
{
    Dwarf_Attribute reference;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr(die, attribute, &reference), &target))
        return false;
    *to = target;
    return true;
}

Dwarf_Die swvi_die_origin(Dwarf_Die die)
{
    for (int i = 0; i < MAX_LINKS; i++)
        if (!swvi_die_follow(&die, DW_AT_abstract_origin, &die))
            break;
    return die;
}

Dwarf_Die swvi_die_declaration(Dwarf_Die die)
{
    for (int i = 0; i < MAX_LINKS; i++)
        if (!swvi_die_follow(&die, DW_AT_abstract_origin, &die) &&
            !swvi_die_follow(&die, DW_AT_specification, &die))
            break;
    return die;
}

bool swvi_die_flag(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    bool value;
    return dwarf_formflag(dwarf_attr(die, attribute, &found), &value) == 0 && value;
}
