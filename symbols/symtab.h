/* The function symbols of one file, merged from all its tables. */
#ifndef SWV_SYMBOLS_SYMTAB_H
#define SWV_SYMBOLS_SYMTAB_H

#include "symbols/image.h"
#include "symbols/spans.h"

struct symbol {
    uint64_t start, size;
    const char *linker_name;
    const char *name; /* demangled on first use */
    uint64_t entry;   /* for a cold part, the entry of its function; found on first use */
    /* A static function's translation unit: its file's name, and a number. 0 if it is not known. */
    const char *unit_name;
    uint32_t unit;
    bool is_global; /* the one function that the linker knows by this name */
    uint16_t rank;  /* among aliases, the lowest rank has the name that people use */
    bool is_stub;
};

struct stem {
    uint64_t hash; /* of the symbol's name, less its suffixes */
    const struct symbol *symbol;
};

struct symtab {
    span_list spans;
    VECTOR(struct stem) stems; /* sorted; namesakes.c fills it on first use */
};

/*
 * Adds every table of the image. Returns how many entries .symtab has, or -1 if a table is corrupt.
 */
long swvi_symtab_read(struct pool *pool, struct symtab *symtab, const struct image *image);

void swvi_symtab_add(struct pool *pool, struct symtab *symtab, const struct symbol *symbol);

/* The best symbol that covers the address, or NULL. One with no size covers one byte. */
struct symbol *swvi_symtab_find(const struct symtab *symtab, uint64_t address);

const char *swvi_symbol_name(struct pool *pool, struct symbol *symbol);

/* The same, or an alias's if it cannot be demangled: gcc adds symbols in its older spellings. */
const char *swvi_symtab_readable_name(struct pool *pool, const struct symtab *symtab,
                                      struct symbol *symbol);

bool swvi_symbol_is_exported(const struct symbol *symbol);

/* Whether it is one of several versions of a name. Its library then makes aliases on purpose. */
bool swvi_symbol_has_versions(const struct symbol *symbol);

/*
 * Whether C++ or Rust functions of different names begin where the symbol does. Those languages
 * have no aliases, so the functions were merged.
 */
bool swvi_symtab_has_rival(struct pool *pool, const struct symtab *symtab, struct symbol *symbol);

/* Whether the symbol is a cold part: rarely run code that the compiler moved out of a function. */
bool swvi_symbol_is_cold(const struct symbol *symbol);

/* Where the symbol's function is entered; 0 for a cold part whose function is not certain. */
uint64_t swvi_symbol_entry(const struct symtab *symtab, struct symbol *symbol);

#endif
