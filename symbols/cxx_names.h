/*
 * The name of a C++ function that has neither a symbol nor a linkage name. gcc gives none to one
 * that is private to its unit: a static function, a lambda, a method of a local class or of one in
 * an anonymous namespace, or a template over any of these.
 */
#ifndef SWV_SYMBOLS_CXX_NAMES_H
#define SWV_SYMBOLS_CXX_NAMES_H

#include "symbols/die_tree.h"

/*
 * Writes the name from the function's scopes and types, in the demangler's spelling. Interned.
 * NULL if the function is not C++, or if its entries are too scant, corrupt or too intricate.
 */
const char *swvi_cxx_name(struct die_tree *tree, Dwarf_Die *function);

#endif
