/*
 * Finds the modules that were loaded with the program. We may have been loaded long after them,
 * and the loader does not say which they are. But they come first in its list, and each stands
 * before the loader's own entry or is needed by one before it.
 */
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/dynamic.h"
#include "base/program_path.h"
#include "native/module.h"

static char program_path[PATH_MAX];

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool needs(const struct swvi_module *module, const char *name)
{
    struct swvi_dynamic dynamic =
        swvi_dynamic_of(module->headers, module->header_count, module->info.bias);
    const char *strings = swvi_dynamic_table(&dynamic, DT_STRTAB);
    const Elf64_Dyn *entry = NULL;
    while (strings && (entry = swvi_dynamic_next(&dynamic, DT_NEEDED, entry)))
        if (!strcmp(file_name(strings + entry->d_un.d_val), name))
            return true;
    return false;
}

/* A namesake of a module that is already there was not loaded to meet a need. */
static bool needed_by_earlier(size_t count, const char *name)
{
    bool needed = false;
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(file_name(swvi_startup_modules[i].info.path), name))
            return false;
        needed = needed || needs(&swvi_startup_modules[i], name);
    }
    return needed;
}

struct listing {
    size_t count;
    uintptr_t loader; /* 0 once it has been passed */
};

static int list_module(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct listing *listing = data;
    bool first = listing->count == 0;
    if (listing->count == MAX_STARTUP_MODULES)
        return 1;
    /* In a namespace of dlmopen the list does not begin with the program, and nothing is safe. */
    if (first ? object->dlpi_name[0] != 0
              : !listing->loader && object->dlpi_addr != getauxval(AT_SYSINFO_EHDR) &&
                    !needed_by_earlier(listing->count, file_name(object->dlpi_name)))
        return 1;
    struct swvi_module *module = &swvi_startup_modules[listing->count++];
    swvi_module_describe(module, object->dlpi_phdr, object->dlpi_phnum, object->dlpi_addr,
                         first ? program_path : object->dlpi_name);
    module->permanent = true;
    if (swvi_module_holds(module, listing->loader))
        listing->loader = 0;
    return 0;
}

static int by_address(const void *a, const void *b)
{
    const struct swvi_module *x = a, *y = b;
    return (x->info.start > y->info.start) - (x->info.start < y->info.start);
}

/*
 * The search begins after the public fields of the program's link_map, and ends at what we know to
 * be there. Every other module that was loaded with the program must then agree.
 */
static size_t find_loader_headers(const struct swvi_module *modules, size_t count)
{
    enum {
        SMALLEST_LINK_MAP = 1024
    };
    const struct link_map *first = _r_debug.r_map;
    for (size_t at = sizeof *first; count && first && at < SMALLEST_LINK_MAP - 32; at += 8) {
        size_t agreeing = 0;
        for (const struct link_map *map = first; map && agreeing < count; map = map->l_next) {
            const struct swvi_loader_headers *kept = (const void *)((const char *)map + at);
            if (kept->headers != modules[agreeing].headers ||
                kept->count != modules[agreeing].header_count)
                break;
            agreeing++;
        }
        if (agreeing == count)
            return at;
    }
    return 0;
}

void swvi_modules_load(void)
{
    swvi_program_path(program_path);
    struct listing listing = {.loader = getauxval(AT_BASE)};
    dl_iterate_phdr(list_module, &listing);
    swvi_link_map_headers = find_loader_headers(swvi_startup_modules, listing.count);
    qsort(swvi_startup_modules, listing.count, sizeof *swvi_startup_modules, by_address);
    atomic_store_explicit(&swvi_startup_count, listing.count, memory_order_release);
}
