/* Ways through DWARF's tree of entries that libdw lacks, or offers only by reading a whole unit. */
#ifndef SWV_SYMBOLS_DIE_TREE_H
#define SWV_SYMBOLS_DIE_TREE_H

#include <elfutils/libdw.h>

#include "symbols/pool.h"

/* Zero it and set the pool to begin, and swvi_table_free(&children) to end. */
struct die_tree {
    struct pool *pool;
    struct table children; /* maps an entry to the array of its children */
};

#define FOR_CHILDREN(child, parent)                                                        \
    for (Dwarf_Die child, *more_ = dwarf_child(parent, &(child)) ? NULL : &(child); more_; \
         more_ = dwarf_siblingof(&(child), &(child)) ? NULL : more_)

/* Returns false for a unit's own entry, and if the tree is corrupt. */
bool swvi_die_parent(struct die_tree *tree, Dwarf_Die *die, Dwarf_Die *parent);

/* Follows a reference. `to` may be `die`, and is unchanged if the result is false. */
bool swvi_die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *to);

/* The entry of which a function's inlined and compiled copies are instances. */
Dwarf_Die swvi_die_origin(Dwarf_Die die);

/*
 * The entry that first declares a function or a type, which is the one that stands in its scope.
 * All copies of a function lead to the same one.
 */
Dwarf_Die swvi_die_declaration(Dwarf_Die die);

bool swvi_die_flag(Dwarf_Die *die, unsigned attribute);

#endif
