#include "jitreg/import/frames.h"

#include <stdlib.h>

#include "base/array.h"
#include "jitreg/guard.h"

/* One call's functions. Only writers look at it. Its range is the one byte at its key. */
struct registration {
    struct swvi_range range;
    uintptr_t taker;
    size_t times; /* an unwinder holds the same key once for each call */
    uintptr_t *starts;
    size_t count, capacity;
};

static struct swvi_tree registrations;

static bool insert(struct swvi_tree *tree, struct swvi_range *range)
{
    struct swvi_change change;
    if (swvi_tree_prepare(tree, range, &change))
        return false;
    swvi_tree_commit(&change);
    return true;
}

static void drop(const struct swvi_imported_function *function)
{
    swvi_imports_dropped++;
    swvi_tree_remove(&swvi_imported_tree, (struct swvi_range *)&function->range);
}

/* The last function that overlaps the range, or NULL. */
static const struct swvi_imported_function *overlapping(const struct swvi_range *range)
{
    void *link = swvi_imported_tree.root;
    for (bool is_node = true; link && is_node;) {
        const struct swvi_node *node = link;
        is_node = node->height;
        link = node->links[swvi_node_search(node, range->end - 1)];
    }
    const struct swvi_imported_function *last = link;
    return last && last->range.start < range->end && last->range.end > range->start ? last : NULL;
}

static bool is_sound(const struct swvi_lone_fde *lone)
{
    const struct swvi_fde *fde = &lone->fde;
    struct swvi_rule rule;
    return fde->start && fde->start + fde->length > fde->start &&
           swvi_eh_rule(&lone->section, fde, fde->start + fde->length - 1, &rule) == 0;
}

static struct swvi_imported_function *copy_function(struct swvi_memory *memory,
                                                    const struct swvi_frames *frames,
                                                    const struct swvi_eh_record *record)
{
    size_t size = swvi_lone_fde_size(memory, record);
    struct swvi_imported_function *function = size ? malloc(sizeof *function + size) : NULL;
    if (!function)
        return NULL;
    struct swvi_lone_fde *lone = &function->lone;
    if (!swvi_lone_fde_copy(memory, record, (struct swvi_eh_bases){.text = frames->text_base},
                            function->bytes, size, lone) ||
        !is_sound(lone)) {
        free(function);
        return NULL;
    }
    function->range =
        (struct swvi_range){.start = lone->fde.start, .end = lone->fde.start + lone->fde.length};
    function->key = frames->begin;
    function->record = record->address;
    return function;
}

/* Code that overlaps a new function has been freed, even if its JIT did not say so. */
static void add_function(struct registration *owner, struct swvi_imported_function *function)
{
    for (const struct swvi_imported_function *old; (old = overlapping(&function->range));)
        drop(old);
    if (swvi_array_reserve(&owner->starts, &owner->capacity, owner->count + 1,
                           sizeof *owner->starts) &&
        insert(&swvi_imported_tree, &function->range))
        owner->starts[owner->count++] = function->range.start;
    else
        free(function);
}

static bool is_known(const struct swvi_imported_function *function)
{
    const struct swvi_imported_function *old = swvi_imported_find(function->range.start);
    return old && old->record == function->record && old->range.end == function->range.end;
}

static void import_section(struct swvi_memory *memory, const struct swvi_frames *frames,
                           uintptr_t first, struct registration *owner)
{
    struct swvi_eh_record record;
    bool began_at_fde = false;
    for (uintptr_t at = first; swvi_eh_record_at(memory, at, &record); at += record.size) {
        began_at_fde |= at == first && record.cie;
        struct swvi_imported_function *function = copy_function(memory, frames, &record);
        /* A JIT may give each FDE of a section in turn. Each call would then copy all the rest. */
        if (function && began_at_fde && at != first && is_known(function)) {
            free(function);
            return;
        }
        if (function)
            add_function(owner, function);
        if (began_at_fde && frames->form == FRAMES_ONE_FDE)
            return;
        swvi_reclaim();
    }
}

static void import_all(const struct swvi_frames *frames, struct registration *owner)
{
    struct swvi_memory memory = {0};
    if (frames->form != FRAMES_TABLE) {
        import_section(&memory, frames, frames->begin, owner);
        return;
    }
    uintptr_t section;
    for (uintptr_t at = frames->begin;
         swvi_read_wild(&memory, &section, at, sizeof section) && section; at += sizeof section)
        import_section(&memory, frames, section, owner);
}

/* Those of its functions that a later registration has replaced are not its own any more. */
static void drop_functions(struct registration owner)
{
    for (size_t i = 0; i < owner.count; i++) {
        const struct swvi_imported_function *function = swvi_imported_find(owner.starts[i]);
        if (function && function->key == owner.range.start)
            drop(function);
        swvi_reclaim();
    }
    free(owner.starts);
}

/*
 * A registration is out of its set while it changes. So a child that another thread forks meanwhile
 * finds none that is half made.
 */
static void forget(struct registration *registration)
{
    struct registration copy = *registration;
    swvi_tree_remove(&registrations, &registration->range);
    drop_functions(copy);
}

static struct registration *find_registration(uintptr_t key)
{
    return (struct registration *)swvi_tree_find(&registrations, key);
}

static void import(const struct swvi_frames *frames, struct registration *made)
{
    struct registration *old = find_registration(frames->begin);
    *made = (struct registration){.range = {.start = frames->begin, .end = frames->begin + 1},
                                  .taker = frames->taker,
                                  .times = old ? old->times + 1 : 1};
    if (old)
        forget(old);
    if (frames->form != FRAMES_NONE)
        import_all(frames, made);
    if ((made->count || frames->form == FRAMES_NONE) && insert(&registrations, &made->range))
        return;
    drop_functions(*made);
    free(made);
}

void swvi_import_frames(const struct swvi_frames *frames)
{
    if (swvi_write_begin(true))
        return;
    struct registration *made = malloc(sizeof *made);
    if (made)
        import(frames, made);
    swvi_reclaim();
    swvi_write_end();
}

uintptr_t swvi_withdraw_frames(uintptr_t begin)
{
    if (swvi_write_begin(true))
        return 0;
    struct registration *registration = find_registration(begin);
    uintptr_t taker = registration ? registration->taker : 0;
    if (registration && --registration->times == 0)
        forget(registration);
    swvi_reclaim();
    swvi_write_end();
    return taker;
}
