/*
 * One C function may stand in several tables, and a stack does not show through which it was
 * called. Its name must then be true of them all: "{frozenset,set}.union", or only "union", or
 * none.
 */
#include "hosts/python/builtins.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hosts/python/tables.h"

/* More names than this are too long to read. */
#define MAX_CHOICES 3

/* All that a function is called, sorted, and with no name twice. */
struct names {
    const struct python_name *first;
    size_t count;
    bool one_owner, one_member;
};

static int compare_entries(const void *left, const void *right)
{
    const struct python_name *a = left, *b = right;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    int order = strcmp(a->owner, b->owner);
    return order ? order : strcmp(a->member, b->member);
}

static void sort_distinct(struct python_names *entries)
{
    size_t kept = 0;
    if (entries->count)
        qsort(entries->items, entries->count, sizeof *entries->items, compare_entries);
    for (size_t i = 0; i < entries->count; i++)
        if (!kept || compare_entries(&entries->items[kept - 1], &entries->items[i]) != 0)
            entries->items[kept++] = entries->items[i];
    entries->count = kept;
}

static struct names names_from(const struct python_name *first, const struct python_name *end)
{
    struct names names = {first, 0, true, true};
    for (; first + names.count < end && first[names.count].function == first->function;
         names.count++) {
        names.one_owner &= strcmp(first[names.count].owner, first->owner) == 0;
        names.one_member &= strcmp(first[names.count].member, first->member) == 0;
    }
    return names;
}

static char *put_choices(char *at, const struct names *names, bool owners, bool members)
{
    for (size_t i = 0; i < names->count; i++) {
        const struct python_name *entry = &names->first[i];
        at +=
            sprintf(at, "%s%s%s%s", i ? "," : "{", owners ? entry->owner : "",
                    owners && members && entry->owner[0] ? "." : "", members ? entry->member : "");
    }
    return stpcpy(at, "}");
}

/* Returns false if nothing short is true of them all. */
static bool spell(const struct names *names, char *text)
{
    const struct python_name *first = names->first;
    for (size_t i = 0; i < names->count; i++)
        if (!first[i].member[0])
            return false;
    if (names->one_owner && first->owner[0])
        text = stpcpy(stpcpy(text, first->owner), ".");
    /* An owner that is not known sorts first. */
    else if (names->one_member && first->owner[0] && names->count <= MAX_CHOICES)
        text = stpcpy(put_choices(text, names, true, false), ".");
    if (names->one_member)
        stpcpy(text, first->member);
    else if (names->count <= MAX_CHOICES)
        put_choices(text, names, !names->one_owner, true);
    return names->one_member || names->count <= MAX_CHOICES;
}

int swvi_python_list_builtins(const struct swvi_file_data *data, swvi_builtin_fn *each, void *user)
{
    struct python_names entries = {0};
    int error = swvi_python_read_tables(data, &entries);
    sort_distinct(&entries);
    for (size_t i = 0; !error && i < entries.count;) {
        char text[(MAX_CHOICES + 1) * 2 * TABLE_NAME_BYTES];
        struct names names = names_from(&entries.items[i], entries.items + entries.count);
        if (spell(&names, text))
            each(names.first->function, text, user);
        i += names.count;
    }
    free(entries.items);
    return error;
}
