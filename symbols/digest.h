/*
 * The digest of a native function's definition. With its name, that tells it from every other
 * function, and is equal in all its copies: inlined, cloned, cold, or loaded by another process.
 */
#ifndef SWV_SYMBOLS_DIGEST_H
#define SWV_SYMBOLS_DIGEST_H

#include "symbols/file.h"

/* Gives each level its digest. `symbol` names the last level, and may be NULL. */
void swvi_digest_levels(struct file *file, struct location *location, struct symbol *symbol);

#endif
