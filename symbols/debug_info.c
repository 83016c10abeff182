#include "symbols/debug_info.h"

#include <dwarf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_BATCH = 16,
    MAX_NESTING = 256,
    MAX_RIVAL_UNITS = 3
};

struct unit {
    struct unit *next;
    Dwarf_Die die; /* of the skeleton, if the unit is split */
    bool indexed;
    bool has_dropped;      /* the unit describes a function that the linker left out */
    uint64_t overlaid_end; /* below this, libdw mixes in the lines of dropped functions */
    span_list scopes;
    Dwarf_Files *files;
    struct table paths; /* maps libdw's path strings to our interned full paths */
};

static void complain(struct debug_info *info, const char *problem)
{
    if (!info->problem)
        info->problem = problem;
}

static void found_corrupt(struct debug_info *info)
{
    complain(info, "its debug information is corrupt, so lines and inlined frames are missing");
}

/* Adds the address ranges of a DWARF entry, and returns whether it has any code. */
static bool add_ranges(struct debug_info *info, span_list *spans, Dwarf_Die *die, void *item)
{
    size_t before = spans->count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start < end && swvi_spans_next(info->code, start, NULL))
            (void)PUSH(info->pool, *spans, (struct span){start, end, item, NULL});
    return spans->count > before;
}

void swvi_debug_info_open(struct debug_info *info, struct pool *pool, Dwarf *dwarf,
                          const span_list *code, const struct symtab *symtab)
{
    *info = (struct debug_info){.pool = pool,
                                .dwarf = dwarf,
                                .code = code,
                                .symtab = symtab,
                                .tree.pool = pool,
                                .has_more_units = true};
}

static void list_next_unit(struct debug_info *info)
{
    Dwarf_Die die;
    uint8_t type;
    int status = dwarf_get_units(info->dwarf, info->last_header, &info->last_header, NULL, &type,
                                 &die, NULL);
    info->has_more_units = status == 0;
    info->units_listed += status == 0;
    if (status < 0 || (status == 0 && (!die.addr || dwarf_tag(&die) == DW_TAG_invalid))) {
        found_corrupt(info);
    } else if (status == 0 && (type == DW_UT_compile || type == DW_UT_skeleton)) {
        struct unit *unit = swvi_pool_alloc(info->pool, sizeof *unit);
        if (!unit)
            return;
        *unit = (struct unit){.next = info->units, .die = die};
        info->units = unit;
        add_ranges(info, &info->unit_spans, &die, unit);
    }
}

/* The batches grow with the list, so that it is not sorted often. False if no unit was left. */
static bool list_more_units(struct debug_info *info)
{
    if (!info->has_more_units)
        return false;
    for (size_t left = FIRST_BATCH + info->units_listed / 4; left && info->has_more_units; left--)
        list_next_unit(info);
    swvi_spans_index(&info->unit_spans);
    return true;
}

bool swvi_debug_info_has_code(struct debug_info *info)
{
    while (!info->unit_spans.count && list_more_units(info))
        continue;
    return info->unit_spans.count > 0;
}

void swvi_debug_info_close(struct debug_info *info)
{
    for (struct unit *unit = info->units; unit; unit = unit->next) {
        free(unit->scopes.items);
        swvi_table_free(&unit->paths);
    }
    free(info->unit_spans.items);
    swvi_table_free(&info->tree.children);
    swvi_table_free(&info->copies);
    swvi_table_free(&info->names);
    dwarf_end(info->dwarf);
    *info = (struct debug_info){0};
}

static bool read_address(Dwarf_Die *die, unsigned name, uint64_t *address)
{
    Dwarf_Attribute attribute;
    return dwarf_formaddr(dwarf_attr(die, name, &attribute), address) == 0;
}

static void add_tail_site(struct debug_info *info, struct scope *function, Dwarf_Die *die)
{
    if (!swvi_die_flag(die, DW_AT_call_tail_call) && !swvi_die_flag(die, DW_AT_GNU_tail_call))
        return;
    struct tail_site *site = swvi_pool_alloc(info->pool, sizeof *site);
    if (!site)
        return;
    /*
     * gcc gives the address after the jump, in DWARF 4 and 5. clang's DWARF 5 gives the address of
     * the jump itself.
     */
    site->is_after = read_address(die, DW_AT_call_return_pc, &site->address) ||
                     read_address(die, DW_AT_low_pc, &site->address);
    if (!site->is_after)
        read_address(die, DW_AT_call_pc, &site->address);
    site->names_callee =
        dwarf_hasattr(die, DW_AT_call_origin) || dwarf_hasattr(die, DW_AT_abstract_origin);
    while (function->caller)
        function = function->caller;
    site->next = function->tail_sites;
    function->tail_sites = site;
}

/*
 * Returns NULL for a function without code. An inlined call is kept even then, since the calls that
 * are inlined into it may have code.
 */
static struct scope *add_scope(struct debug_info *info, struct unit *unit, Dwarf_Die *die,
                               struct scope *caller)
{
    if (!caller && !dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
        return NULL;
    struct scope *scope = swvi_pool_alloc(info->pool, sizeof *scope);
    if (!scope)
        return NULL;
    *scope = (struct scope){
        .die = *die, .unit = unit, .caller = caller, .depth = caller ? caller->depth + 1 : 0};
    bool has_code = add_ranges(info, &unit->scopes, die, scope);
    if (has_code && !caller)
        swvi_scope_note_copy(info, scope);
    if (has_code || caller)
        return scope;
    unit->has_dropped = true;
    return NULL;
}

static void index_children(struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
                           struct scope *scope, unsigned nesting)
{
    Dwarf_Die die;
    int status = nesting < MAX_NESTING ? dwarf_child(parent, &die) : 1;
    for (; status == 0; status = dwarf_siblingof(&die, &die)) {
        switch (dwarf_tag(&die)) {
        case DW_TAG_subprogram:
            /* Even a function without code may hold a lambda or a nested function that has some. */
            if (!dwarf_hasattr(&die, DW_AT_declaration))
                index_children(info, unit, &die, add_scope(info, unit, &die, NULL), nesting + 1);
            break;
        case DW_TAG_inlined_subroutine:
            if (scope)
                index_children(info, unit, &die, add_scope(info, unit, &die, scope), nesting + 1);
            break;
        case DW_TAG_call_site:
        case DW_TAG_GNU_call_site:
            if (scope)
                add_tail_site(info, scope, &die);
            break;
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
            index_children(info, unit, &die, scope, nesting + 1);
            break;
        case DW_TAG_invalid:
            found_corrupt(info);
            return;
        default:
            break;
        }
    }
    if (status < 0)
        found_corrupt(info);
}

static bool ends_kept_code(const struct debug_info *info, const struct unit *unit, uint64_t end)
{
    FOR_SPANS_AT(span, &info->unit_spans, end - 1)
    {
        if (span->item == unit && span->end == end)
            return true;
    }
    return false;
}

/*
 * The linker gives the functions that it drops the address 0, so the lines of a long one overlap
 * real code. Returns where that overlap ends. Only the line table always tells: in DWARF 4, a
 * dropped function in several pieces loses its sizes.
 */
static uint64_t find_overlaid_end(const struct debug_info *info, struct unit *unit)
{
    Dwarf_Lines *lines;
    size_t count;
    Dwarf_Addr address, overlaid_end = 0, kept_end = 0;
    if (dwarf_getsrclines(&unit->die, &lines, &count) != 0 ||
        dwarf_lineaddr(dwarf_onesrcline(lines, 0), &address) != 0 || address != 0)
        return 0;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(lines, i);
        bool is_end;
        if (dwarf_lineendsequence(row, &is_end) != 0 || !is_end ||
            dwarf_lineaddr(row, &address) != 0)
            continue;
        /*
         * If two sequences of lines end at one address, only one of them is of kept code. The last
         * row is exempt, because libdw reports that row as an end too.
         */
        if ((address != kept_end || i == count - 1) && ends_kept_code(info, unit, address))
            kept_end = address;
        else
            overlaid_end = address;
    }
    return overlaid_end;
}

static void index_unit(struct debug_info *info, struct unit *unit)
{
    unit->indexed = true;
    uint8_t type;
    Dwarf_Die split;
    if (dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) != 0) {
        found_corrupt(info);
        return;
    }
    bool is_split = type == DW_UT_skeleton && split.addr;
    if (type == DW_UT_skeleton && !is_split)
        complain(info,
                 "a .dwo file is missing or from another build, so inlined frames are missing");
    index_children(info, unit, is_split ? &split : &unit->die, NULL, 0);
    swvi_spans_index(&unit->scopes);
    if (dwarf_getsrcfiles(&unit->die, &unit->files, NULL) != 0 &&
        dwarf_hasattr(&unit->die, DW_AT_stmt_list))
        found_corrupt(info);
    if (unit->has_dropped)
        unit->overlaid_end = find_overlaid_end(info, unit);
}

/*
 * libdw joins a file's name to its folder, but does not join a relative folder to the directory in
 * which the compiler ran. `root` is the entry that names that directory.
 */
static const char *path_in_unit(struct debug_info *info, struct unit *unit, Dwarf_Die *root,
                                const char *path)
{
    if (!path)
        return NULL;
    const char *full = swvi_table_get(&unit->paths, (uintptr_t)path, 0);
    if (full)
        return full;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(root, DW_AT_comp_dir, &attribute));
    size_t length = folder ? strlen(folder) : 0;
    char *joined = NULL;
    if (*path == '/' || !length || (strncmp(path, folder, length) == 0 && path[length] == '/') ||
        asprintf(&joined, "%s/%s", folder, path) < 0)
        joined = NULL;
    full = swvi_intern(info->pool, joined ? joined : path);
    free(joined);
    swvi_table_put(info->pool, &unit->paths, (uintptr_t)path, 0, (void *)full);
    return full;
}

static const char *full_path(struct debug_info *info, struct unit *unit, const char *path)
{
    return path_in_unit(info, unit, &unit->die, path);
}

/* After LTO or dwz, a function is described in another unit, which has its own list of files. */
static const char *file_of_definition(struct debug_info *info, struct unit *unit, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0)
        return NULL;
    Dwarf_Die root = unit->die;
    Dwarf_Files *files = unit->files;
    if (attribute.cu != die->cu &&
        (!dwarf_cu_die(attribute.cu, &root, NULL, NULL, NULL, NULL, NULL, NULL) ||
         dwarf_getsrcfiles(&root, &files, NULL) != 0))
        return NULL;
    return path_in_unit(info, unit, dwarf_hasattr(&root, DW_AT_comp_dir) ? &root : &unit->die,
                        dwarf_filesrc(files, index, NULL, NULL));
}

/* gcc gives a lambda's position to its class, and none to its function. */
static Dwarf_Die entry_with_position(struct debug_info *info, struct scope *scope)
{
    if (dwarf_hasattr_integrate(&scope->die, DW_AT_decl_file))
        return scope->die;
    Dwarf_Die declaration = swvi_die_declaration(scope->die), owner;
    if (!swvi_die_parent(&info->tree, &declaration, &owner) ||
        (dwarf_tag(&owner) != DW_TAG_structure_type && dwarf_tag(&owner) != DW_TAG_class_type))
        return scope->die;
    dwarf_decl_column(&owner, &scope->first_column);
    return owner;
}

static void describe(struct debug_info *info, struct unit *unit, struct scope *scope)
{
    if (scope->described)
        return;
    scope->described = true;
    Dwarf_Die positioned = entry_with_position(info, scope);
    scope->defined_in = file_of_definition(info, unit, &positioned);
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    if (dwarf_formudata(dwarf_attr_integrate(&positioned, DW_AT_decl_line, &attribute), &value) ==
        0)
        scope->first_line = (int32_t)value;
    if (dwarf_formudata(dwarf_attr(&scope->die, DW_AT_call_line, &attribute), &value) == 0)
        scope->call_line = (int32_t)value;
    if (dwarf_formudata(dwarf_attr(&scope->die, DW_AT_call_file, &attribute), &value) == 0)
        scope->call_source = full_path(info, unit, dwarf_filesrc(unit->files, value, NULL, NULL));
}

static struct scope *innermost_scope(const struct unit *unit, uint64_t address)
{
    struct scope *best = NULL;
    FOR_SPANS_AT(span, &unit->scopes, address)
    {
        struct scope *scope = span->item;
        if (!best || scope->depth > best->depth)
            best = scope;
    }
    return best;
}

/*
 * A function that several units compiled is described in each of them. The linker kept the copy of
 * the first unit, so the later ones need not be listed.
 */
static struct unit *unit_at(struct debug_info *info, uint64_t address)
{
    while (!swvi_spans_next(&info->unit_spans, address, NULL) && list_more_units(info))
        continue;
    struct unit *first = NULL;
    FOR_SPANS_AT(span, &info->unit_spans, address)
    {
        struct unit *unit = span->item;
        if (!first || (uintptr_t)unit->die.addr < (uintptr_t)first->die.addr)
            first = unit;
    }
    if (first && !first->indexed)
        index_unit(info, first);
    return first;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? value : 0;
}

/*
 * gcc may split a function and then inline the second part back. It describes that as the function
 * calling itself, at the very place where it is declared.
 */
static bool is_rest_of_caller(struct scope *scope)
{
    if (scope->call_line != scope->first_line)
        return false;
    Dwarf_Word column = number_of(&scope->die, DW_AT_call_column);
    return column && column == number_of(&scope->die, DW_AT_decl_column) &&
           swvi_die_declaration(scope->die).addr == swvi_die_declaration(scope->caller->die).addr;
}

struct scope *swvi_debug_info_levels(struct debug_info *info, uint64_t address, level_list *levels)
{
    struct level level = {0};
    struct unit *unit = unit_at(info, address);
    struct scope *scope = unit ? innermost_scope(unit, address) : NULL;
    bool has_lines = unit && (!unit->overlaid_end || address > unit->overlaid_end);
    Dwarf_Line *row = has_lines ? dwarf_getsrc_die(&unit->die, address) : NULL;
    if (row && dwarf_lineno(row, &level.line) == 0)
        level.source = full_path(info, unit, dwarf_linesrc(row, NULL, NULL));
    for (; scope; scope = scope->caller) {
        describe(info, unit, scope);
        level.first_line = scope->first_line;
        level.first_column = scope->first_column;
        level.defined_in = scope->defined_in;
        if (!scope->caller)
            break;
        if (is_rest_of_caller(scope))
            continue;
        level.name = swvi_scope_name(info, scope);
        if (level.name)
            (void)PUSH(info->pool, *levels, level);
        level = (struct level){.source = scope->call_source, .line = scope->call_line};
    }
    (void)PUSH(info->pool, *levels, level);
    return scope;
}

static void add_changes(struct debug_info *info, struct unit *unit, address_list *addresses)
{
    if (!unit->indexed)
        index_unit(info, unit);
    for (size_t i = 0; i < unit->scopes.count; i++)
        (void)(PUSH(info->pool, *addresses, unit->scopes.items[i].start) &&
               PUSH(info->pool, *addresses, unit->scopes.items[i].end));
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrclines(&unit->die, &lines, &count) != 0)
        return;
    Dwarf_Addr address;
    for (size_t i = 0; i < count; i++)
        if (dwarf_lineaddr(dwarf_onesrcline(lines, i), &address) == 0)
            (void)PUSH(info->pool, *addresses, address);
}

void swvi_debug_info_changes(struct debug_info *info, address_list *addresses)
{
    while (list_more_units(info))
        continue;
    for (struct unit *unit = info->units; unit; unit = unit->next)
        add_changes(info, unit, addresses);
}

static bool unit_has_rival(struct debug_info *info, struct unit *unit, struct scope *function)
{
    /* An assembler describes each alias as a function. */
    if (dwarf_srclang(&unit->die) == DW_LANG_Mips_Assembler)
        return false;
    if (!unit->indexed)
        index_unit(info, unit);
    uint64_t entry = swvi_scope_entry(function);
    FOR_SPANS_AT(span, &unit->scopes, entry)
    {
        struct scope *other = span->item;
        if (other == function || other->caller || swvi_scope_entry(other) != entry)
            continue;
        if (swvi_scope_declared_name(info, other) != swvi_scope_declared_name(info, function) ||
            number_of(&other->die, DW_AT_decl_line) != number_of(&function->die, DW_AT_decl_line))
            return true;
    }
    return false;
}

bool swvi_debug_info_has_rival(struct debug_info *info, struct scope *function)
{
    /* Hundreds of units may each describe the one copy of a header's function. */
    int left = info->linker_can_merge ? MAX_RIVAL_UNITS : 0;
    while (left && list_more_units(info))
        continue;
    uint64_t entry = swvi_scope_entry(function);
    FOR_SPANS_AT(span, &info->unit_spans, entry)
    {
        if ((span->item == function->unit || left-- > 0) &&
            unit_has_rival(info, span->item, function))
            return true;
    }
    return false;
}

uint64_t swvi_scope_entry(struct scope *function)
{
    /* A function in several pieces lists first the piece that holds its entry. */
    Dwarf_Addr base, start, end;
    return dwarf_ranges(&function->die, 0, &base, &start, &end) > 0 ? start : 0;
}

bool swvi_scope_lists_tail_calls(struct scope *function)
{
    return swvi_die_flag(&function->die, DW_AT_call_all_calls) ||
           swvi_die_flag(&function->die, DW_AT_call_all_tail_calls) ||
           swvi_die_flag(&function->die, DW_AT_GNU_all_call_sites) ||
           swvi_die_flag(&function->die, DW_AT_GNU_all_tail_call_sites);
}
