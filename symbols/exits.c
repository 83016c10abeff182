#include "symbols/exits.h"

#include <stdlib.h>

#include "symbols/branch.h"

enum {
    LONGEST_FUNCTION = 4 << 20
};

static bool is_known(struct target target)
{
    return target.entry || target.import;
}

/*
 * A target counts only if it is an import or the start of a function. Bytes that merely look like a
 * branch hardly ever lead to one of those.
 */
static struct target target_of(struct file *file, const struct branch *branch)
{
    const struct table *imports =
        branch->through_slot ? &file->linkage.slots : &file->linkage.stubs;
    struct target target = {.import = swvi_table_get(imports, branch->target, 0)};
    if (!target.import && !branch->through_slot &&
        !swvi_spans_next(&file->linkage.plt, branch->target, NULL) &&
        swvi_file_starts_function(file, branch->target))
        target.entry = branch->target;
    return target;
}

/*
 * The target of the branch that ends at an address. A short branch is easily mistaken, so it is
 * trusted only if the DWARF says that the branch is direct.
 */
static struct target target_before(struct file *file, uint64_t end, bool is_call, bool is_direct)
{
    uint8_t code[LONGEST_BRANCH];
    if (!swvi_image_read(&file->binary, end - sizeof code, code, sizeof code))
        return (struct target){0};
    for (size_t size = sizeof code; size > 0; size--) {
        struct branch branch;
        if (!swvi_branch_decode(code + sizeof code - size, size, end - size, &branch) ||
            branch.size != size || branch.is_call != is_call || (branch.is_short && !is_direct))
            continue;
        struct target target = target_of(file, &branch);
        if (is_known(target))
            return target;
    }
    return (struct target){0};
}

struct target swvi_call_target(struct file *file, uint64_t return_address)
{
    swvi_file_load(file);
    return target_before(file, return_address, true, false);
}

static struct exit read_site(struct file *file, const struct tail_site *site)
{
    if (site->is_after)
        return (struct exit){NULL, site->address - 1, site->address,
                             target_before(file, site->address, false, site->names_callee)};
    struct exit exit = {.inside = site->address, .after = site->address + 1};
    uint8_t code[LONGEST_BRANCH];
    size_t size = sizeof code;
    while (size && !swvi_image_read(&file->binary, site->address, code, size))
        size--;
    struct branch branch;
    if (swvi_branch_decode(code, size, site->address, &branch) && !branch.is_call) {
        exit.after = site->address + branch.size;
        exit.target = target_of(file, &branch);
    }
    return exit;
}

static void add_exit(struct file *file, struct exits *exits, struct exit exit)
{
    exit.next = exits->first;
    const struct exit *copy = swvi_pool_copy(&file->resolver->pool, &exit, sizeof exit);
    if (copy)
        exits->first = copy;
}

static bool is_listed(const struct exits *exits, uint64_t after)
{
    for (const struct exit *exit = exits->first; exit; exit = exit->next)
        if (exit->after == after)
            return true;
    return false;
}

/*
 * Searches the code for tail calls that the DWARF does not list. clang leaves out calls to built-in
 * functions and reserved names, yet calls its list complete. A path through such a call would be
 * missed, and another path shown as the only one. Finding a jump that is not there does no such
 * harm: it can only make a chain ambiguous.
 */
static bool add_unlisted(struct file *file, struct scope *function, struct exits *exits,
                         uint64_t start, uint64_t size)
{
    uint8_t *code = size <= LONGEST_FUNCTION ? malloc(size + 1) : NULL;
    bool readable = code && swvi_image_read(&file->binary, start, code, size);
    for (size_t at = 0; readable && at < size; at++) {
        struct branch jump;
        if (!swvi_branch_decode(code + at, size - at, start + at, &jump) || jump.is_call ||
            jump.is_short)
            continue;
        struct exit exit = {NULL, start + at, start + at + jump.size, target_of(file, &jump)};
        if (is_known(exit.target) && dwarf_haspc(&function->die, jump.target) != 1 &&
            !is_listed(exits, exit.after))
            add_exit(file, exits, exit);
    }
    free(code);
    return readable;
}

static void read_exits(struct file *file, struct scope *function, struct exits *exits)
{
    exits->complete = swvi_scope_lists_tail_calls(function);
    for (const struct tail_site *site = function->tail_sites; site; site = site->next)
        add_exit(file, exits, read_site(file, site));
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0;
         exits->complete && (at = dwarf_ranges(&function->die, at, &base, &start, &end)) > 0;)
        exits->complete = add_unlisted(file, function, exits, start, end - start);
}

const struct exits *swvi_function_exits(struct file *file, uint64_t entry)
{
    static const struct exits unknown = {0};
    struct exits *exits = swvi_table_get(&file->exits, entry, 0);
    if (exits)
        return exits;
    const struct location *location = swvi_file_lookup(file, entry);
    if (!location || !location->function || swvi_scope_entry(location->function) != entry ||
        !(exits = swvi_pool_alloc(&file->resolver->pool, sizeof *exits)))
        return &unknown;
    read_exits(file, location->function, exits);
    swvi_table_put(&file->resolver->pool, &file->exits, entry, 0, exits);
    return exits;
}
