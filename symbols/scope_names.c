/* The name of a function that DWARF describes: the same for its inlined and its compiled copies. */
#include <dwarf.h>
#include <string.h>

#include "symbols/cxx_names.h"
#include "symbols/debug_info.h"
#include "symbols/demangle.h"

/* Only a mangled one: in C a linkage name is an internal alias, such as __GI_memchr. */
static const char *linkage_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!name)
        name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
    return name && swvi_is_mangled(name) ? name : NULL;
}

static uintptr_t declaration_of(const struct scope *scope)
{
    return (uintptr_t)swvi_die_declaration(scope->die).addr;
}

void swvi_scope_note_copy(struct debug_info *info, struct scope *function)
{
    uintptr_t unit = (uintptr_t)function->unit, declaration = declaration_of(function);
    if (!swvi_table_get(&info->copies, unit, declaration))
        swvi_table_put(info->pool, &info->copies, unit, declaration, function);
}

/* The symbol of the function's compiled copy, unless that may belong to another function. */
static const char *symbol_of_copy(struct debug_info *info, struct scope *scope, const char *name)
{
    struct scope *copy =
        swvi_table_get(&info->copies, (uintptr_t)scope->unit, declaration_of(scope));
    uint64_t entry = copy ? swvi_scope_entry(copy) : 0;
    struct symbol *symbol = entry ? swvi_symtab_find(info->symtab, entry) : NULL;
    if (!symbol || symbol->start != entry ||
        swvi_symtab_has_rival(info->pool, info->symtab, symbol) ||
        swvi_debug_info_has_rival(info, copy))
        return NULL;
    /* Whatever follows a dot names a part or a clone. */
    const char *whole =
        swvi_intern_bytes(info->pool, symbol->linker_name, strcspn(symbol->linker_name, "."));
    whole = whole ? swvi_demangle(info->pool, whole) : NULL;
    if (!whole || swvi_is_mangled(symbol->linker_name))
        return whole && memmem(whole, strlen(whole), name, strcspn(name, "< ")) ? whole : NULL;
    /* In C another name is an alias if it is exported, since only a linker would merge that. */
    bool is_alias = swvi_symbol_is_exported(symbol) && !info->linker_can_merge;
    return is_alias || strcmp(whole, name) == 0 ? whole : NULL;
}

const char *swvi_scope_declared_name(struct debug_info *info, struct scope *scope)
{
    const char *linkage = linkage_name(&scope->die);
    if (linkage)
        return swvi_demangle(info->pool, linkage);
    const char *name = swvi_cxx_name(&info->tree, &scope->die);
    return name ? name : swvi_intern(info->pool, dwarf_diename(&scope->die));
}

static const char *find_name(struct debug_info *info, struct scope *scope)
{
    const char *plain = linkage_name(&scope->die) ? NULL : dwarf_diename(&scope->die);
    const char *name = plain ? symbol_of_copy(info, scope, plain) : NULL;
    return name ? name : swvi_scope_declared_name(info, scope);
}

/* A function may be inlined thousands of times, and all those copies have one origin. */
const char *swvi_scope_name(struct debug_info *info, struct scope *scope)
{
    if (scope->name)
        return scope->name;
    uintptr_t unit = (uintptr_t)scope->unit, origin = (uintptr_t)swvi_die_origin(scope->die).addr;
    scope->name = swvi_table_get(&info->names, unit, origin);
    if (!scope->name) {
        scope->name = find_name(info, scope);
        swvi_table_put(info->pool, &info->names, unit, origin, (void *)scope->name);
    }
    return scope->name;
}
