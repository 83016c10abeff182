#include "symbols/namesakes.h"

#include <ctype.h>
#include <string.h>

/* The compiler's copies and parts of a function, and then the linker's names for static ones. */
static const char *const suffixes[] = {".cold",      ".isra.", ".constprop.", ".localalias",
                                       ".lto_priv.", ".llvm.", ".__uniq."};
enum {
    COPY_SUFFIXES = 4
};

/* The symbols whose names differ at most in those suffixes and in their versions. */
struct family {
    const struct stem *first, *end;
};

/* The length of a name up to its version, or to one of the first `count` suffixes. */
static size_t length_before(const char *name, size_t count)
{
    const char *at = name;
    for (; *(at += strcspn(at, ".@")) == '.'; at++)
        for (size_t i = 0; i < count; i++)
            if (strncmp(at, suffixes[i], strlen(suffixes[i])) == 0)
                return (size_t)(at - name);
    return (size_t)(at - name);
}

static bool is_copy(const struct symbol *symbol)
{
    return symbol->linker_name[length_before(symbol->linker_name, COPY_SUFFIXES)] == '.';
}

/* Link-time optimisation makes static functions and copies global, under names with a suffix. */
static bool is_plain_global(const struct symbol *symbol)
{
    const char *name = symbol->linker_name;
    return symbol->is_global && name[length_before(name, ARRAY_LENGTH(suffixes))] != '.';
}

static uint64_t stem_of(const struct symbol *symbol)
{
    const char *name = symbol->linker_name;
    return swvi_hash_bytes(0, name, length_before(name, ARRAY_LENGTH(suffixes)));
}

/* A mangled name means one function in the whole program, unless it marks something as static. */
static bool is_unique_name(const char *name)
{
    if (strncmp(name, "_R", 2) == 0)
        return true;
    if (strncmp(name, "_Z", 2) != 0 || strstr(name, "_GLOBAL__N") || strstr(name, "$_"))
        return false;
    for (const char *at = name; (at = strchr(at, 'L')); at++)
        if (isdigit((unsigned char)at[1]))
            return false;
    return true;
}

static struct family family_of(struct pool *pool, struct symtab *symtab,
                               const struct symbol *symbol)
{
    if (!symtab->stems.count) {
        for (size_t i = 0; i < symtab->spans.count; i++) {
            const struct symbol *each = symtab->spans.items[i].item;
            if (!each->is_stub)
                (void)PUSH(pool, symtab->stems, (struct stem){stem_of(each), each});
        }
        swvi_sort_by_key(symtab->stems.items, symtab->stems.count, sizeof(struct stem));
    }
    const struct stem *all = symtab->stems.items;
    size_t count = symtab->stems.count;
    uint64_t stem = stem_of(symbol);
    return (struct family){all + swvi_count_below(all, count, sizeof *all, stem),
                           all + swvi_count_below(all, count, sizeof *all, stem + 1)};
}

/* The linker keeps a unit's code together, so no static function of another unit lies within it. */
static bool may_share_unit(const struct symtab *symtab, const struct symbol *local,
                           uint64_t address)
{
    uint64_t low = address < local->start ? address : local->start;
    uint64_t high = address < local->start ? local->start : address;
    const span_list *spans = &symtab->spans;
    size_t i = swvi_count_below(spans->items, spans->count, sizeof *spans->items, low);
    for (; i < spans->count && spans->items[i].start < high; i++) {
        const struct symbol *between = spans->items[i].item;
        if (between->unit && between->unit != local->unit)
            return false;
    }
    return true;
}

/* The function that a copy was made from. NULL if only copies are left of it, or if in doubt. */
static const struct symbol *original_of(const struct symtab *symtab, struct family family,
                                        const struct symbol *copy)
{
    const struct symbol *found = NULL;
    bool in_doubt = false;
    size_t length = length_before(copy->linker_name, COPY_SUFFIXES);
    for (const struct stem *each = family.first; each < family.end; each++) {
        const struct symbol *other = each->symbol;
        if (strcspn(other->linker_name, "@") != length ||
            strncmp(other->linker_name, copy->linker_name, length) != 0)
            continue;
        if (other->unit && other->unit == copy->unit)
            return other;
        if (other->unit)
            continue;
        in_doubt |= found && found->start != other->start;
        found = other;
    }
    if (!found || in_doubt)
        return NULL;
    /* Cold parts are gathered in one place, far from their units. */
    return swvi_symbol_is_cold(copy) || may_share_unit(symtab, copy, found->start) ? found : NULL;
}

/* Whether the very same name stands for other code too. */
static bool is_repeated(struct family family, const struct symbol *symbol)
{
    for (const struct stem *each = family.first; each < family.end; each++)
        if (each->symbol->start != symbol->start &&
            strcmp(each->symbol->linker_name, symbol->linker_name) == 0)
            return true;
    return false;
}

static bool has_namesake_elsewhere(struct family family, const struct symbol *symbol)
{
    for (const struct stem *each = family.first; each < family.end; each++)
        if (each->symbol->unit != symbol->unit && each->symbol->start != symbol->start)
            return true;
    return false;
}

struct kinship swvi_symbol_kinship(struct pool *pool, struct symtab *symtab,
                                   const struct symbol *symbol)
{
    if (symbol->is_stub || is_plain_global(symbol) || is_unique_name(symbol->linker_name))
        return (struct kinship){0};
    struct family family = family_of(pool, symtab, symbol);
    const struct symbol *original = is_copy(symbol) ? original_of(symtab, family, symbol) : symbol;
    if (original && is_plain_global(original))
        return (struct kinship){0};
    if (original)
        symbol = original;
    /* The address is the last resort, as C++ has two symbols for one destructor. */
    const char *name = symbol->linker_name;
    size_t stem = length_before(name, ARRAY_LENGTH(suffixes));
    struct kinship kinship = {swvi_hash(1, symbol->unit), NULL};
    if (original)
        kinship.key = swvi_hash_bytes(kinship.key, name + stem, strlen(name + stem));
    if (!symbol->unit && is_repeated(family, symbol))
        kinship.key = swvi_hash(kinship.key, symbol->start);
    if (symbol->unit && has_namesake_elsewhere(family, symbol))
        kinship.source = swvi_intern(pool, symbol->unit_name);
    return kinship;
}
