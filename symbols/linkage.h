/* What a file exports and imports, and its PLT stubs. Even a stripped file has these. */
#ifndef SWV_SYMBOLS_LINKAGE_H
#define SWV_SYMBOLS_LINKAGE_H

#include "symbols/symtab.h"

struct export
{
    uint64_t hash; /* of the name */
    const char *name;
    uint64_t address;
    bool is_ifunc;
};

struct import {
    const char *name; /* NULL for an ifunc within the file */
    uint64_t resolver;
};

struct linkage {
    VECTOR(struct export) exports;
    struct table slots, stubs; /* map the addresses of GOT slots and PLT stubs to imports */
    span_list plt;
};

void swvi_exports_read(struct pool *pool, struct linkage *linkage, const struct image *image);

/*
 * Iterates over the exports of that name, of which there is one for each symbol version. Pass NULL
 * for the first; returns NULL after the last.
 */
const struct export *swvi_exports_next(const struct linkage *linkage, const char *name,
                                       const struct export *previous);

/* Reads the imports, and adds a symbol for each stub. The exports must have been read. */
void swvi_imports_read(struct pool *pool, struct linkage *linkage, const struct image *image,
                       struct symtab *symtab);

void swvi_linkage_free(struct linkage *linkage);

#endif
