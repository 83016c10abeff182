/*
 * Finding code that stands for several functions. Compilers and linkers keep one copy of functions
 * whose code is the same, and nothing in that copy says which of them was called.
 */
#ifndef SWV_SYMBOLS_MERGED_H
#define SWV_SYMBOLS_MERGED_H

#include "symbols/file.h"

/* Whether the image says that its linker is one that can merge functions. */
bool swvi_linker_can_merge(const struct image *image);

/* `symbol` and `function` are those of an address, and either may be NULL. */
bool swvi_is_merged(struct file *file, struct symbol *symbol, struct scope *function);

/* The name of one of the merged functions, with a mark. Interned. */
const char *swvi_merged_name(struct file *file, struct symbol *symbol, struct scope *function);

#endif
