/*
 * A table points at a function's entry, but a frame may be in its sequel: a body to which it ends
 * by jumping. If only built-in functions jump to some code, it therefore takes their names.
 */
#include "symbols/builtins.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/exits.h"
#include "symbols/file_data.h"
#include "symbols/pieces.h"

struct reading {
    struct file *file;
    struct builtins *builtins;
};

static void add_builtin(struct file *file, struct builtins *builtins, struct builtin builtin)
{
    struct pool *pool = &file->resolver->pool;
    swvi_table_put(pool, &builtins->by_entry, builtin.entry, 0,
                   swvi_pool_copy(pool, &builtin, sizeof builtin));
}

static void add_listed(uint64_t entry, const char *name, void *user)
{
    struct reading *reading = user;
    struct file *file = reading->file;
    if (!swvi_table_get(&reading->builtins->by_entry, entry, 0))
        add_builtin(
            file, reading->builtins,
            (struct builtin){.entry = entry, .name = swvi_intern(&file->resolver->pool, name)});
}

/* Any other binary may list a function of the VM's interface too, under a name of its own. */
static void exclude_interface(struct file *file, struct builtins *builtins)
{
    const struct linkage *linkage = swvi_file_exports(file);
    for (size_t i = 0; i < linkage->exports.count; i++) {
        const struct export *export = &linkage->exports.items[i];
        if (builtins->naming->is_interface(export->name))
            add_listed(export->address, NULL, &(struct reading){file, builtins});
    }
}

struct builtins *swvi_builtins_of(struct file *file, const struct swvi_naming *naming)
{
    struct builtins *builtins = file->builtins;
    while (builtins && builtins->naming != naming)
        builtins = builtins->next;
    struct pool *pool = &file->resolver->pool;
    if (builtins || !(builtins = swvi_pool_alloc(pool, sizeof *builtins)))
        return builtins;
    swvi_file_load(file);
    *builtins = (struct builtins){.next = file->builtins,
                                  .naming = naming,
                                  .uses_vm = swvi_file_has_symbol(file, naming->is_interface)};
    file->builtins = builtins;
    if (builtins->uses_vm) {
        exclude_interface(file, builtins);
        if (swvi_file_list_builtins(file, naming, add_listed, &(struct reading){file, builtins}) <
            0)
            pool->exhausted = true;
    }
    return builtins;
}

void swvi_builtins_free(struct builtins *first)
{
    for (; first; first = first->next) {
        swvi_table_free(&first->by_entry);
        swvi_table_free(&first->by_address);
        swvi_table_free(&first->calls);
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* "max", or "{max,min}". NULL unless all that jump to it have names. */
static const char *name_of_sequel(struct file *file, const struct builtins *builtins,
                                  struct jumpers jumpers)
{
    const char *names[MAX_JUMPERS];
    size_t count = 0;
    for (unsigned i = 0; i < jumpers.count; i++) {
        uint64_t source = swvi_function_entry(file, jumpers.from[i]);
        const struct builtin *builtin = swvi_table_get(&builtins->by_entry, source, 0);
        if (!builtin || !builtin->name)
            return NULL;
        if (!count || (names[0] != builtin->name && names[count - 1] != builtin->name))
            names[count++] = builtin->name;
    }
    if (count <= 1)
        return count ? names[0] : NULL;
    char text[SWV_MAX_NAME + 1];
    qsort(names, count, sizeof *names, compare_names);
    int length = snprintf(text, sizeof text, "{%s,%s%s%s}", names[0], names[1],
                          count > 2 ? "," : "", count > 2 ? names[2] : "");
    return length < (int)sizeof text ? swvi_intern(&file->resolver->pool, text) : NULL;
}

static struct builtin *find(struct file *file, struct builtins *builtins, uint64_t address)
{
    uint64_t entry = swvi_function_entry(file, address);
    struct builtin *listed = swvi_table_get(&builtins->by_entry, entry, 0);
    if (listed)
        return listed;
    struct jumpers jumpers = entry ? swvi_jumpers_to(file, entry) : (struct jumpers){0};
    struct builtin sequel = {entry, name_of_sequel(file, builtins, jumpers), true,
                             jumpers.is_called};
    return swvi_pool_copy(&file->resolver->pool, &sequel, sizeof sequel);
}

const struct builtin *swvi_builtin_at(struct file *file, struct builtins *builtins,
                                      uint64_t address)
{
    struct builtin *builtin = swvi_table_get(&builtins->by_address, address, 0);
    if (!builtin && builtins->uses_vm) {
        builtin = find(file, builtins, address);
        swvi_table_put(&file->resolver->pool, &builtins->by_address, address, 0, builtin);
    }
    return builtin && builtin->name ? builtin : NULL;
}

bool swvi_is_call_by_pointer(struct file *file, struct builtins *builtins, uint64_t address)
{
    static bool answers[] = {false, true};
    bool *answer = swvi_table_get(&builtins->calls, address, 0);
    if (!answer) {
        struct target target = swvi_call_target(file, address);
        answer = &answers[!target.entry && !target.import];
        swvi_table_put(&file->resolver->pool, &builtins->calls, address, 0, answer);
    }
    return *answer;
}
