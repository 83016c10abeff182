/*
 * Each build may be in a folder of its own, libraries have versions in their names, and people keep
 * an old program under another name. So equal paths are only the first thing that is tried.
 */
#include "profile/diff/units.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum {
    MOST_PARTS = 16,
    WHOLE_PATH = 0
};

struct context {
    const struct entries *sides;
    struct table holdings; /* by a unit of the new side and a name: a function in it */
    unsigned parts;        /* how many of a path's last parts must be equal */
};

static uint64_t by_path(const void *opaque, enum side side, uint32_t number)
{
    const struct context *context = opaque;
    const struct unit *unit = unit_at(&context->sides[side], number);
    const char *start = unit->path + strlen(unit->path);
    unsigned left = context->parts == WHOLE_PATH ? UINT32_MAX : context->parts;
    while (start > unit->path && (start[-1] != '/' || --left))
        start--;
    return swvi_hash_bytes(unit->kind, start, strlen(start));
}

/* This is equal for libfoo.so.1.2 and libfoo.so.1.10, and for python3.11 and python3.13. */
static uint64_t by_unversioned_name(const void *opaque, enum side side, uint32_t number)
{
    const struct unit *unit = unit_at(&((const struct context *)opaque)->sides[side], number);
    uint64_t key = 0;
    for (const char *at = basename(unit->path); *at && unit->kind == MODULE_FILE; at++)
        if (!isdigit((unsigned char)*at) && *at != '.')
            key = swvi_hash(key, (unsigned char)*at);
    return key;
}

static uint64_t by_being_main(const void *opaque, enum side side, uint32_t number)
{
    const struct unit *unit = unit_at(&((const struct context *)opaque)->sides[side], number);
    return unit->is_main ? unit->kind + 1 : 0;
}

static bool is_telling(const struct entry *entry)
{
    return !entry->is_address && !(entry->is_script && (entry->is_vague || !entry->line));
}

static void list_holdings(struct context *context, int *error)
{
    const struct entries *side = &context->sides[NEW];
    for (struct entry *entry = side->all + 1; entry < side->all + side->count; entry++) {
        uint32_t units[] = {entry->file, entry->module};
        for (size_t i = 0; i < ARRAY_LENGTH(units); i++)
            if (!swvi_table_get(&context->holdings, units[i], entry->name) &&
                !swvi_table_add(&context->holdings, units[i], entry->name, entry))
                *error = -ENOMEM;
    }
}

static bool share_a_function(const void *opaque, uint32_t old_unit, uint32_t new_unit)
{
    const struct context *context = opaque;
    const struct entries *side = &context->sides[OLD];
    const struct unit *unit = unit_at(side, old_unit);
    for (const struct entry *entry = side->all + unit->first; entry < side->all + unit->end;
         entry++)
        if ((entry->file == old_unit || entry->module == old_unit) && is_telling(entry) &&
            swvi_table_get(&context->holdings, new_unit, entry->name))
            return true;
    return false;
}

/* Many unrelated scripts are called init.lua or index.js, so an equal name is not enough. */
static bool may_have_moved(const void *opaque, uint32_t old_unit, uint32_t new_unit)
{
    const struct context *context = opaque;
    const struct unit *a = unit_at(&context->sides[OLD], old_unit);
    const struct unit *b = unit_at(&context->sides[NEW], new_unit);
    return context->parts != 1 || a->kind == MODULE_FILE ||
           (a->version && a->version == b->version) || share_a_function(opaque, old_unit, new_unit);
}

void swvi_pair_units(struct pairing *units, const struct entries sides[SIDE_COUNT], int *error)
{
    struct context context = {.sides = sides, .parts = WHOLE_PATH};
    swvi_pairing_init(units, sides[OLD].units.count, sides[NEW].units.count, &context, error);
    list_holdings(&context, error);
    swvi_pairing_apply(units, (struct pairing_rule){.key = by_path});
    for (context.parts = MOST_PARTS; context.parts > 0; context.parts--)
        swvi_pairing_apply(units, (struct pairing_rule){.key = by_path, .allows = may_have_moved});
    swvi_pairing_apply(units, (struct pairing_rule){.key = by_unversioned_name});
    swvi_pairing_apply(units, (struct pairing_rule){.key = by_being_main});
    swvi_table_free(&context.holdings);
    units->context = NULL;
}
