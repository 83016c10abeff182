/*
 * Several symbols for one address prove nothing in C, where most are aliases of one function. But
 * an alias has no definition of its own in DWARF, and a function that was merged away keeps its.
 */
#include "symbols/merged.h"

#include <dwarf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/demangle.h"

bool swvi_linker_can_merge(const struct image *image)
{
    GElf_Shdr header;
    if (swvi_image_section(image, ".note.gnu.gold-version", &header))
        return true;
    const Elf_Data *data = elf_getdata(swvi_image_section(image, ".comment", &header), NULL);
    return data && data->d_buf &&
           (memmem(data->d_buf, data->d_size, "LLD", 3) ||
            memmem(data->d_buf, data->d_size, "mold", 4));
}

/*
 * The definition of a function that has no code of its own. A public one that is marked inline may
 * be a header's stand-in for the real function, as those of _FORTIFY_SOURCE are.
 */
static bool is_left_without_code(const struct file *file, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    if (dwarf_tag(die) != DW_TAG_subprogram || dwarf_hasattr(die, DW_AT_declaration) ||
        (dwarf_hasattr(die, DW_AT_inline) && dwarf_hasattr(die, DW_AT_external)))
        return false;
    return dwarf_ranges(die, 0, &base, &start, &end) <= 0 ||
           !swvi_spans_next(&file->code, start, NULL);
}

static void list_unit(struct file *file, Dwarf_Die *unit, uintptr_t group)
{
    struct pool *pool = &file->resolver->pool;
    FOR_CHILDREN(child, unit)
    {
        const char *name =
            is_left_without_code(file, &child) ? swvi_intern(pool, dwarf_diename(&child)) : NULL;
        if (name && !swvi_table_get(&file->codeless, group, (uintptr_t)name))
            swvi_table_put(pool, &file->codeless, group, (uintptr_t)name, file);
    }
}

/*
 * Lists the functions that are left without code, once, and returns the key of that list. A
 * compiler merges within a unit. A linker merges across them, and then all must be read.
 */
static uintptr_t list_codeless(struct file *file, struct scope *function)
{
    Dwarf_Die declaration = swvi_die_declaration(function->die), unit, split;
    uintptr_t group = file->debug_info.linker_can_merge ? 0 : (uintptr_t)declaration.cu;
    if (swvi_table_get(&file->codeless, group, 0))
        return group;
    swvi_table_put(&file->resolver->pool, &file->codeless, group, 0, file);
    if (group && dwarf_diecu(&declaration, &unit, NULL, NULL))
        list_unit(file, &unit, group);
    for (Dwarf_CU *header = NULL; !group && dwarf_get_units(file->debug_info.dwarf, header, &header,
                                                            NULL, NULL, &unit, &split) == 0;)
        if (unit.addr)
            list_unit(file, split.addr ? &split : &unit, group);
    return group;
}

/* Libraries make their aliases by prefixes, and reading a unit for each of those would be slow. */
static const char *without_prefix(const char *name)
{
    name += strncmp(name, "__GI_", 5) == 0 ? 5 : 0;
    return name + strspn(name, "_");
}

static bool has_symbol_of_another(struct file *file, struct symbol *symbol, struct scope *function)
{
    struct pool *pool = &file->resolver->pool;
    const char *own = dwarf_diename(&function->die);
    FOR_SPANS_AT(span, &file->symtab.spans, symbol->start)
    {
        const char *other = ((struct symbol *)span->item)->linker_name;
        if (span->start != symbol->start || swvi_is_mangled(other) ||
            swvi_symbol_has_versions(span->item))
            continue;
        other = swvi_intern_bytes(pool, other, strcspn(other, "."));
        if (other && own && strcmp(without_prefix(other), without_prefix(own)) != 0 &&
            swvi_table_get(&file->codeless, list_codeless(file, function), (uintptr_t)other))
            return true;
    }
    return false;
}

static bool find_evidence(struct file *file, struct symbol *symbol, struct scope *function)
{
    if (symbol && swvi_symtab_has_rival(&file->resolver->pool, &file->symtab, symbol))
        return true;
    return function && (swvi_debug_info_has_rival(&file->debug_info, function) ||
                        (symbol && has_symbol_of_another(file, symbol, function)));
}

bool swvi_is_merged(struct file *file, struct symbol *symbol, struct scope *function)
{
    static bool verdicts[] = {false, true};
    bool *verdict = swvi_table_get(&file->merged, (uintptr_t)symbol, (uintptr_t)function);
    if (!verdict) {
        verdict = &verdicts[find_evidence(file, symbol, function)];
        swvi_table_put(&file->resolver->pool, &file->merged, (uintptr_t)symbol, (uintptr_t)function,
                       verdict);
    }
    return *verdict;
}

/* Lines and inlined calls are those of the function that DWARF gives, so its name goes with them.
 */
const char *swvi_merged_name(struct file *file, struct symbol *symbol, struct scope *function)
{
    struct pool *pool = &file->resolver->pool;
    const char *name = function ? swvi_scope_name(&file->debug_info, function) : NULL;
    if (!name && symbol)
        name = swvi_symbol_name(pool, symbol);
    char *marked;
    if (!name || asprintf(&marked, "%s [merged]", name) < 0)
        return NULL;
    name = swvi_intern(pool, marked);
    free(marked);
    return name;
}
