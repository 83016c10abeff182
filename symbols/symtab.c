#include "symbols/symtab.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/demangle.h"

enum {
    VERSION_HIDDEN = 0x8000
};

/*
 * Penalties that rank the aliases of one function, worst first. RANK_UNDERSCORE counts once for
 * each leading underscore.
 */
enum {
    RANK_NO_SIZE = 1 << 12,
    RANK_IFUNC = 1 << 11, /* the code at the symbol is the ifunc's resolver, not the function */
    RANK_LOCAL = 1 << 10,
    RANK_OLD_VERSION = 1 << 9,
    RANK_UNDERSCORE = 1 << 1,
    RANK_WEAK = 1
};

static uint16_t rank_alias(const GElf_Sym *entry, const char *name, bool old_version)
{
    const char *version = strchr(name, '@');
    size_t underscores = strspn(name, "_");
    int binding = GELF_ST_BIND(entry->st_info);
    return (uint16_t)((entry->st_size ? 0 : RANK_NO_SIZE) +
                      (GELF_ST_TYPE(entry->st_info) == STT_GNU_IFUNC ? RANK_IFUNC : 0) +
                      (old_version || (version && version[1] != '@') ? RANK_OLD_VERSION : 0) +
                      (binding == STB_LOCAL ? RANK_LOCAL : 0) +
                      (underscores < 8 ? underscores : 8) * RANK_UNDERSCORE +
                      (binding == STB_WEAK ? RANK_WEAK : 0));
}

static bool is_function(Elf *elf, const GElf_Sym *entry)
{
    int type = GELF_ST_TYPE(entry->st_info);
    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS)
        return false;
    if (type == STT_FUNC || type == STT_GNU_IFUNC)
        return true;
    /* Assembly often gives no type. */
    GElf_Shdr section;
    return type == STT_NOTYPE && (entry->st_size || GELF_ST_BIND(entry->st_info) != STB_LOCAL) &&
           gelf_getshdr(elf_getscn(elf, entry->st_shndx), &section) &&
           (section.sh_flags & SHF_EXECINSTR);
}

/* mold labels its stubs. linkage.c names those of every linker alike. */
static bool is_stub_label(const char *name)
{
    const char *suffix = strrchr(name, '$');
    return suffix && (strcmp(suffix, "$plt") == 0 || strcmp(suffix, "$pltgot") == 0);
}

void swvi_symtab_add(struct pool *pool, struct symtab *symtab, const struct symbol *symbol)
{
    struct symbol *copy = swvi_pool_copy(pool, symbol, sizeof *symbol);
    uint64_t end = symbol->start + (symbol->size ? symbol->size : 1);
    if (copy)
        (void)PUSH(pool, symtab->spans, (struct span){symbol->start, end, copy, NULL});
}

static long read_table(struct pool *pool, struct symtab *symtab, const struct image *image,
                       Elf_Scn *section, const GElf_Shdr *header)
{
    GElf_Shdr unused;
    Elf_Data *data = elf_getdata(section, NULL), *versions = NULL;
    if (!data)
        return -1;
    if (header->sh_type == SHT_DYNSYM)
        versions = elf_getdata(swvi_image_section(image, ".gnu.version", &unused), NULL);
    int count = 0;
    /* A unit's local symbols follow a symbol that names its file. */
    const char *unit_name = "";
    uint32_t unit = 0;
    for (GElf_Sym entry; gelf_getsym(data, count, &entry); count++) {
        const char *name = elf_strptr(image->elf, header->sh_link, entry.st_name);
        if (!name)
            return -1;
        if (GELF_ST_TYPE(entry.st_info) == STT_FILE) {
            unit_name = name;
            unit = *name ? (uint32_t)count : 0;
        }
        if (!*name || !is_function(image->elf, &entry) || is_stub_label(name))
            continue;
        GElf_Versym version;
        bool old = gelf_getversym(versions, count, &version) && (version & VERSION_HIDDEN);
        struct symbol symbol = {entry.st_value, entry.st_size, name,
                                .rank = rank_alias(&entry, name, old)};
        /* A hidden function was global until the linker made it local. */
        bool is_static =
            symbol.rank & RANK_LOCAL && GELF_ST_VISIBILITY(entry.st_other) == STV_DEFAULT;
        symbol.is_global = !is_static && !(symbol.rank & RANK_OLD_VERSION);
        symbol.unit = is_static ? unit : 0;
        symbol.unit_name = unit_name;
        swvi_symtab_add(pool, symtab, &symbol);
    }
    return count;
}

long swvi_symtab_read(struct pool *pool, struct symtab *symtab, const struct image *image)
{
    long total = 0;
    bool corrupt = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        size_t before = symtab->spans.count;
        long count = read_table(pool, symtab, image, section, &header);
        if (count < 0) {
            symtab->spans.count = before;
            corrupt = true;
        } else if (header.sh_type == SHT_SYMTAB) {
            total += count;
        }
    }
    return corrupt ? -1 : total;
}

static bool is_better(const struct symbol *a, const struct symbol *b)
{
    if (a->start != b->start && a->size && b->size)
        return a->start > b->start;
    if (a->rank != b->rank)
        return a->rank < b->rank;
    size_t a_length = strcspn(a->linker_name, "@"), b_length = strcspn(b->linker_name, "@");
    return a_length != b_length ? a_length < b_length : strcmp(a->linker_name, b->linker_name) < 0;
}

struct symbol *swvi_symtab_find(const struct symtab *symtab, uint64_t address)
{
    struct symbol *best = NULL;
    FOR_SPANS_AT(span, &symtab->spans, address)
    {
        if (!best || is_better(span->item, best))
            best = span->item;
    }
    return best;
}

const char *swvi_symbol_name(struct pool *pool, struct symbol *symbol)
{
    if (symbol->name)
        return symbol->name;
    symbol->name = swvi_demangle(pool, symbol->linker_name);
    char *text;
    if (symbol->is_stub && symbol->name && asprintf(&text, "%s@plt", symbol->name) >= 0) {
        symbol->name = swvi_intern(pool, text);
        free(text);
    }
    return symbol->name;
}

/* "_ZT" and "_ZG" begin the names of what the compiler makes up, such as thunks. */
static bool is_mangled_function(const char *name)
{
    return swvi_is_mangled(name) && !(name[1] == 'Z' && (name[2] == 'T' || name[2] == 'G'));
}

/* The name of a function that begins at `start`, if it is mangled and can be demangled. */
static const char *demangled_at(struct pool *pool, struct symbol *symbol, uint64_t start)
{
    if (symbol->start != start || !is_mangled_function(symbol->linker_name))
        return NULL;
    const char *name = swvi_symbol_name(pool, symbol);
    return name && !swvi_is_mangled(name) ? name : NULL;
}

const char *swvi_symtab_readable_name(struct pool *pool, const struct symtab *symtab,
                                      struct symbol *symbol)
{
    const char *name = swvi_symbol_name(pool, symbol);
    if (!name || !swvi_is_mangled(name))
        return name;
    FOR_SPANS_AT(span, &symtab->spans, symbol->start)
    {
        const char *other = demangled_at(pool, span->item, symbol->start);
        if (other)
            return other;
    }
    return name;
}

bool swvi_symbol_is_exported(const struct symbol *symbol)
{
    return !(symbol->rank & RANK_LOCAL);
}

bool swvi_symbol_has_versions(const struct symbol *symbol)
{
    return symbol->rank & RANK_OLD_VERSION || strchr(symbol->linker_name, '@');
}

bool swvi_symtab_has_rival(struct pool *pool, const struct symtab *symtab, struct symbol *symbol)
{
    const char *first = NULL;
    bool differ = false;
    FOR_SPANS_AT(span, &symtab->spans, symbol->start)
    {
        struct symbol *other = span->item;
        if (swvi_symbol_has_versions(other))
            return false;
        const char *name = differ ? NULL : demangled_at(pool, other, symbol->start);
        differ |= first && name && name != first;
        first = first ? first : name;
    }
    return differ;
}

static const char *cold_suffix(const struct symbol *symbol)
{
    const char *name = symbol->linker_name;
    /* In Rust's older symbols, "..cold.." is a module. */
    for (const char *at = name; *at && (at = strstr(at + 1, ".cold"));)
        if (at[-1] != '.' && (!at[5] || at[5] == '.'))
            return at;
    return NULL;
}

bool swvi_symbol_is_cold(const struct symbol *symbol)
{
    return cold_suffix(symbol) != NULL;
}

static uint64_t only_function_named(const struct symtab *symtab, const char *name, size_t length)
{
    uint64_t start = 0;
    for (size_t i = 0; i < symtab->spans.count; i++) {
        const struct symbol *other = symtab->spans.items[i].item;
        if (other->is_stub || strncmp(other->linker_name, name, length) != 0 ||
            other->linker_name[length])
            continue;
        if (start && start != other->start)
            return 0;
        start = other->start;
    }
    return start;
}

uint64_t swvi_symbol_entry(const struct symtab *symtab, struct symbol *symbol)
{
    const uint64_t in_doubt = UINT64_MAX;
    const char *suffix = cold_suffix(symbol);
    if (!suffix)
        return symbol->start;
    if (!symbol->entry) {
        size_t length = (size_t)(suffix - symbol->linker_name);
        uint64_t start = only_function_named(symtab, symbol->linker_name, length);
        symbol->entry = start ? start : in_doubt;
    }
    return symbol->entry == in_doubt ? 0 : symbol->entry;
}
