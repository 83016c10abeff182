/* From the linker's name for a function to the programmer's. */
#ifndef SWV_SYMBOLS_DEMANGLE_H
#define SWV_SYMBOLS_DEMANGLE_H

#include "symbols/pool.h"

/* Demangles, and drops a symbol version and the suffixes of a compiler's clones. Interned. */
const char *swvi_demangle(struct pool *pool, const char *symbol);

#endif
