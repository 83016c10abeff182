/* Which symbols of one name are one function, where no debug information says so. */
#ifndef SWV_SYMBOLS_NAMESAKES_H
#define SWV_SYMBOLS_NAMESAKES_H

#include "symbols/symtab.h"

struct kinship {
    uint64_t key;       /* equal for a function, its clones and its cold parts */
    const char *source; /* the name of its source file, if another file has a namesake; or NULL */
};

struct kinship swvi_symbol_kinship(struct pool *pool, struct symtab *symtab,
                                   const struct symbol *symbol);

#endif
