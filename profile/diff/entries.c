#include "profile/diff/entries.h"

#include "profile/report/fit.h"
#include "profile/report/report.h"

#include <stdlib.h>
#include <string.h>

struct lister {
    struct entries *entries;
    struct view *view;
    struct rows paths; /* pairs of a kind and a text, in step with the units */
};

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return swvi_hash_bytes(hash, text, strlen(text));
}

static struct unit *unit_of(struct entries *entries, uint32_t number)
{
    return ROW_AT(&entries->units, struct unit, number);
}

/* Whether a word of the command names a file of this name, in whatever folder. */
static bool is_in_command(const char *command, const char *path)
{
    const char *name = basename(path);
    size_t length = strlen(name);
    for (const char *at = command; length && (at = strstr(at, name)); at++)
        if ((at == command || strchr(" /'", at[-1])) && strchr(" '", at[length]))
            return true;
    return false;
}

static uint32_t add_unit(struct lister *lister, enum unit_kind kind, uint32_t path)
{
    struct names *names = &lister->view->names;
    struct rows *units = &lister->entries->units;
    uint32_t number = path ? swvi_rows_intern(&lister->paths, (uint32_t[]){kind, path}) : 0;
    if (number < units->count)
        return number;
    struct unit unit = {.path = name_at(names, path), .kind = kind};
    unit.is_main = is_in_command(swvi_names_command(names), unit.path);
    return swvi_rows_append(units, &unit);
}

/* VMs write "?" for a function that has no name, or a word in angle brackets. */
static bool is_anonymous(const char *name)
{
    return strcmp(name, "?") == 0 || (*name && name[strlen(name) - 1] == '>');
}

static void describe(struct lister *lister, uint32_t number)
{
    const struct names *names = &lister->view->names;
    const struct routine *routine = routine_at(names, number);
    const char *name = name_at(names, routine->name);
    struct entry *entry = &lister->entries->all[number];
    size_t bare_length;
    const char *bare = swvi_bare_name(name, &bare_length);
    *entry = (struct entry){
        .digest = routine->digest,
        .name = hash_text(hash_text(routine->spelling, name), name_at(names, routine->vm_name)),
        .known_as = hash_text(0, routine->vm_name ? name_at(names, routine->vm_name) : name),
        .bare = bare_length ? swvi_hash_bytes(0, bare, bare_length) : 0,
        .routine = number,
        .line = routine->first_line,
        .is_script = routine->is_script,
        .is_hint = routine->is_script,
        .is_vague = routine->is_script && is_anonymous(name)};
    entry->file = add_unit(lister, routine->is_script ? SCRIPT_FILE : NATIVE_FILE, routine->source);
    entry->module = add_unit(lister, MODULE_FILE, routine->module);
    if (!routine->is_script && strcmp(name, "main") == 0) {
        unit_of(lister->entries, entry->file)->is_main = true;
        unit_of(lister->entries, entry->module)->is_main = true;
    }
}

/* A recording may have several versions of a file. The choice must not depend on their order. */
static void note_version(struct entries *entries, uint32_t unit, uint64_t version)
{
    if (unit && version > unit_at(entries, unit)->version)
        unit_of(entries, unit)->version = version;
}

/* Adds what only the recording's own records say. */
static void read_function(struct lister *lister, uint32_t number)
{
    const swv_profile *profile = lister->view->profile;
    const struct function *function = function_at(profile, number);
    const struct module *module = module_at(profile, function->module);
    struct entry *entry = &lister->entries->all[lister->view->names.routine_of[number]];
    if (!(function->flags & SWV_FRAME_NAME_HINT) || function->flags & SWV_FRAME_NAME_DEFINED)
        entry->is_hint = false;
    if (function->flags & SWV_FRAME_NO_SYMBOL && !function->vm_name) {
        const char *name = string_at(profile, function->name), *offset = strrchr(name, '+');
        entry->is_address = true;
        entry->name = hash_text(0, offset ? offset : name);
    }
    if (!function->is_text_newer)
        note_version(lister->entries, entry->file, function->text_crc);
    if (module->build_id)
        note_version(lister->entries, entry->module,
                     hash_text(0, string_at(profile, module->build_id)));
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    uint32_t x[] = {a->file, a->line, a->routine}, y[] = {b->file, b->line, b->routine};
    size_t i = x[0] != y[0] ? 0 : x[1] != y[1] ? 1 : 2;
    return (x[i] > y[i]) - (x[i] < y[i]);
}

static void put_in_order(struct entries *entries)
{
    qsort(entries->all + 1, entries->count - 1, sizeof *entries->all, compare_entries);
    for (uint32_t i = 1; i < entries->count; i++) {
        const struct entry *entry = &entries->all[i];
        entries->entry_of[entry->routine] = i;
        struct unit *units[] = {unit_of(entries, entry->file), unit_of(entries, entry->module)};
        for (size_t k = 0; k < ARRAY_LENGTH(units); k++) {
            units[k]->first = units[k]->first ? units[k]->first : i;
            units[k]->end = i + 1;
        }
    }
}

/* The first round counts each name in the recording, in its file and on its line. */
static void find_namesakes(struct entries *entries, int *error)
{
    struct rows keys, counts;
    swvi_rows_init(&keys, 3 * sizeof(uint64_t), error);
    swvi_rows_init(&counts, sizeof(uint64_t), error);
    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 1; i < entries->count && !*error; i++) {
            struct entry *entry = &entries->all[i];
            uint64_t place = (uint64_t)entry->module << 32 | entry->file;
            uint64_t scopes[][3] = {{entry->name, UINT64_MAX, UINT64_MAX},
                                    {entry->name, place, UINT64_MAX},
                                    {entry->name, place, entry->line}};
            bool *flags[] = {&entry->has_namesake, &entry->is_vague, &entry->is_crowded};
            for (size_t k = 0; k < ARRAY_LENGTH(scopes) && !*error; k++) {
                uint32_t number = swvi_rows_intern(&keys, scopes[k]);
                if (round == 0)
                    swvi_rows_add(&counts, number, 1);
                else
                    *flags[k] |= *ROW_AT(&counts, uint64_t, number) > 1;
            }
        }
    }
    swvi_rows_free(&keys);
    swvi_rows_free(&counts);
}

static uint32_t entry_at_node(const struct entries *entries, const struct view *view, uint32_t node)
{
    return entries->entry_of[place_at(view, node_at(&view->nodes, node)->place)->routine];
}

static void find_callers(struct entries *entries, struct view *view)
{
    uint64_t *total = swvi_total_weights(view);
    uint64_t *heaviest = swvi_zeroed(entries->count, sizeof *heaviest, &view->error);
    for (uint32_t i = 1; i < view->nodes.rows.count && !view->error; i++) {
        uint32_t entry = entry_at_node(entries, view, i);
        if (total[i] > heaviest[entry]) {
            heaviest[entry] = total[i];
            entries->all[entry].caller =
                entry_at_node(entries, view, node_at(&view->nodes, i)->parent);
        }
    }
    free(total);
    free(heaviest);
}

void swvi_entries_init(struct entries *entries, struct view *view)
{
    int *error = &view->error;
    *entries = (struct entries){.count = view->names.routines.count};
    entries->all = swvi_zeroed(entries->count, sizeof *entries->all, error);
    entries->entry_of = swvi_zeroed(entries->count, sizeof *entries->entry_of, error);
    swvi_rows_init(&entries->units, sizeof(struct unit), error);
    struct lister lister = {.entries = entries, .view = view};
    swvi_rows_init(&lister.paths, 2 * sizeof(uint32_t), error);
    for (uint32_t i = 1; i < entries->count && !*error; i++)
        describe(&lister, i);
    for (uint32_t i = 1; i < count_of(view->profile, FUNCTIONS) && !*error; i++)
        read_function(&lister, i);
    swvi_rows_free(&lister.paths);
    if (*error)
        return;
    put_in_order(entries);
    find_namesakes(entries, error);
    find_callers(entries, view);
}

void swvi_entries_free(struct entries *entries)
{
    free(entries->all);
    free(entries->entry_of);
    swvi_rows_free(&entries->units);
}
