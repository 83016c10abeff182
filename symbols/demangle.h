/* From the linker's name for a function to the programmer's. */
#ifndef SWV_SYMBOLS_DEMANGLE_H
#define SWV_SYMBOLS_DEMANGLE_H

#include "symbols/pool.h"

/* Whether the symbol has the prefix of C++ or of either of Rust's schemes. */
static inline bool swvi_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/*
 * Demangles, and drops a symbol version and the suffixes of a compiler's clones. A symbol that is
 * malformed, or would take too much stack or text, stays mangled. Interned.
 */
const char *swvi_demangle(struct pool *pool, const char *symbol);

/*
 * A crafted symbol can make libiberty loop for years without output, and only a signal can stop
 * that. A program that reads other people's files, and whose signals are its own, sets a watchdog.
 * It is called with true before each symbol is demangled and with false after it.
 */
void swvi_demangle_set_watchdog(void (*function)(bool on));

/* For the watchdog's handler: abandons the calling thread's symbol, or returns if it cannot now. */
void swvi_demangle_abandon(void);

#endif
