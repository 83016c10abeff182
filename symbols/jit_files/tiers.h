/* Some JITs write the tier into a function's name, which would split the function in totals. */
#ifndef SWV_SYMBOLS_JIT_FILES_TIERS_H
#define SWV_SYMBOLS_JIT_FILES_TIERS_H

#include "symbols/pool.h"

/* The name less any such mark, interned. It holds no NUL, and need not end in one. */
const char *swvi_name_without_tier(struct pool *pool, const char *name, size_t length);

#endif
