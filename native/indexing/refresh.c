/*
 * A refresh runs wholly inside dl_iterate_phdr. The loader's lock then keeps every module mapped,
 * and lets only one thread at a time at the variables here.
 */
#include "native/indexing/refresh.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include "base/array.h"
#include "base/descriptors.h"
#include "base/each_module.h"
#include "jitreg/guard.h"
#include "native/calls.h"
#include "native/indexing/gather.h"

/* The modules that have been examined, in the loader's order. */
struct examined {
    struct entry {
        uint64_t module_id;
        struct swvi_supplement *supplement; /* or NULL */
    } * items;
    size_t count, capacity;
};

static struct examined examined;

/* The loader's counts at the last refresh that left nothing undone. */
static unsigned long long loads_seen, unloads_seen;

/* Supplements that are unlinked, and that a walk may still be reading. */
static struct retired {
    struct retired *next;
    struct swvi_supplement *supplement;
    swvi_grace grace;
} * retired;

struct refresh {
    struct examined now;
    size_t next_old; /* the search of `examined` begins here, where it mostly ends too */
    size_t visited;
    size_t
        first_reloaded; /* the first place in the loader's list that a reloaded module can have */
    int error;
};

static void retire(struct swvi_supplement *supplement)
{
    _Atomic(struct swvi_supplement *) *link = &swvi_supplements;
    while (*link != supplement)
        link = &(*link)->next;
    *link = supplement->next;
    struct retired *entry = malloc(sizeof *entry);
    if (!entry)
        return;
    *entry = (struct retired){retired, supplement, SWVI_GRACE_BEGIN};
    retired = entry;
}

static void reclaim(void)
{
    for (struct retired **link = &retired, *entry; (entry = *link);) {
        if (swvi_grace_poll(&entry->grace)) {
            *link = entry->next;
            swvi_supplement_free(entry->supplement);
            free(entry);
        } else {
            link = &entry->next;
        }
    }
}

/* After an unloading, a library with no build ID may be another build under the old id. */
static struct entry *find_examined(struct refresh *refresh, const struct swvi_module *module)
{
    if (refresh->visited > refresh->first_reloaded && !module->permanent &&
        !module->info.build_id_size)
        return NULL;
    for (size_t i = 0; i < examined.count; i++) {
        size_t at = (refresh->next_old + i) % examined.count;
        if (examined.items[at].module_id == module->info.id) {
            refresh->next_old = at + 1;
            return &examined.items[at];
        }
    }
    return NULL;
}

static struct swvi_supplement *examine(const struct swvi_module *module)
{
    struct swvi_supplement *supplement = swvi_supplement_gather(module);
    if (supplement) {
        supplement->next = swvi_supplements;
        swvi_supplements = supplement;
    }
    return supplement;
}

/* The loader lists a library before it has relocated it, and _dl_find_object only afterwards. */
static bool is_ready(const struct swvi_module *module)
{
    struct dl_find_object object;
    return module->permanent || _dl_find_object((void *)module->info.start, &object) == 0;
}

static int visit(struct dl_phdr_info *object, size_t size, void *user)
{
    (void)size;
    struct refresh *refresh = user;
    struct examined *now = &refresh->now;
    struct swvi_module module;
    refresh->visited++;
    swvi_module_describe(&module, object->dlpi_phdr, object->dlpi_phnum, object->dlpi_addr,
                         object->dlpi_name);
    const struct swvi_module *permanent = swvi_module_permanent(module.info.start);
    if (permanent)
        module = *permanent;
    if (!is_ready(&module)) {
        refresh->error = refresh->error ? refresh->error : -EAGAIN;
    } else if (!swvi_array_reserve(&now->items, &now->capacity, now->count + 1,
                                   sizeof *now->items)) {
        refresh->error = -ENOMEM;
    } else {
        struct entry *old = find_examined(refresh, &module);
        now->items[now->count++] = old ? *old : (struct entry){module.info.id, examine(&module)};
        if (old)
            *old = (struct entry){0};
    }
    return 0;
}

static int has_news(struct dl_phdr_info *first, size_t size, void *user)
{
    (void)size, (void)user;
    reclaim();
    return first->dlpi_adds != loads_seen || first->dlpi_subs != unloads_seen ? 1 : -1;
}

static int count_module(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)object, (void)size;
    ++*(size_t *)count;
    return 0;
}

/* The loader adds modules at the end of its list, so all before the last few have stayed loaded. */
static size_t find_first_reloaded(const struct dl_phdr_info *first)
{
    if (first->dlpi_subs == unloads_seen)
        return SIZE_MAX;
    size_t count = 0, added = first->dlpi_adds - loads_seen;
    dl_iterate_phdr(count_module, &count);
    return count > added ? count - added : 0;
}

static int refresh_locked(struct dl_phdr_info *first, size_t size, void *error)
{
    /* The lock is recursive, and the host's own malloc or open may load a library. */
    static bool is_busy;
    if (is_busy || has_news(first, size, NULL) < 0)
        return 1;
    is_busy = true;
    struct refresh refresh = {.first_reloaded = find_first_reloaded(first)};
    dl_iterate_phdr(visit, &refresh);
    for (size_t i = 0; i < examined.count; i++)
        if (examined.items[i].supplement)
            retire(examined.items[i].supplement);
    free(examined.items);
    examined = refresh.now;
    reclaim();
    loads_seen = refresh.error ? 0 : first->dlpi_adds;
    unloads_seen = first->dlpi_subs;
    *(int *)error = refresh.error == -EAGAIN ? 0 : refresh.error;
    is_busy = false;
    return 1;
}

static void refresh_all(void *error)
{
    int cancel_state, saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    swvi_each_module(refresh_locked, error);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

void swvi_modules_index_while_loading(void)
{
    refresh_all(&(int){0});
}

int swvi_modules_index(void)
{
    int error = 0;
    if (swvi_each_module(has_news, NULL) > 0)
        swvi_call_sparing_descriptors(refresh_all, &error);
    return error;
}
