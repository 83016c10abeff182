#include "runtime/agent/unwinders.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/each_module.h"
#include "base/util.h"
#include "hosts/binary.h"
#include "jitreg/guard.h"
#include "runtime/signals/hooks.h"

const char swvi_llvm_unwinder_sign[] = "__unw_add_dynamic_fde";

/* Answers that have been found. One is void once either of its modules is gone, or if it is torn.
 */
static struct binding {
    _Atomic uint64_t check;
    _Atomic uintptr_t function;
} bindings[256];

/* Tells the module at an address from those that were there before it. */
static uint64_t identity_of(uintptr_t address)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found))
        return 0;
    uint64_t hash = swvi_hash((uintptr_t)found.dlfo_link_map, (uintptr_t)found.dlfo_map_end << 8);
    return swvi_hash(hash, (uintptr_t)found.dlfo_eh_frame);
}

static uint64_t check_of(uint64_t key, uintptr_t function)
{
    return swvi_hash(swvi_hash(key, function), identity_of(function));
}

/* A search of the modules that come after us, which are the only ones that we stand in front of. */
struct search {
    const char *name;
    uintptr_t within; /* an address in the only module that counts, or 0 */
    bool is_past_us, found_llvm;
    uintptr_t found; /* the first definition, or the first that is not LLVM's */
    size_t count;
};

static bool holds(const struct swvi_binary *binary, uintptr_t address)
{
    return address >= binary->module.start && address < binary->module.end;
}

static int search_module(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct search *search = user;
    struct swvi_binary binary = swvi_binary_of(info);
    bool counts = search->is_past_us && (!search->within || holds(&binary, search->within));
    search->is_past_us |= holds(&binary, (uintptr_t)bindings);
    void *function = counts ? swvi_binary_find_exported(&binary, search->name) : NULL;
    if (!function)
        return 0;
    bool is_llvm = swvi_binary_find_exported(&binary, swvi_llvm_unwinder_sign);
    if (!search->count++ || (search->found_llvm && !is_llvm)) {
        search->found = (uintptr_t)function;
        search->found_llvm = is_llvm;
    }
    return 0;
}

static struct search search_modules(const char *name, uintptr_t within)
{
    struct search search = {.name = name, .within = within};
    swvi_each_module(search_module, &search);
    return search;
}

/* Follows a module back to the one that was given to dlopen. */
struct ancestry {
    uintptr_t address; /* in the module that has been reached */
    char path[PATH_MAX], soname[NAME_MAX + 1];
};

static const char *dynamic_text(const struct swvi_binary *binary, uint64_t offset)
{
    const char *texts = swvi_dynamic_table(&binary->dynamic, DT_STRTAB);
    return texts ? texts + offset : "";
}

static int describe_module(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct ancestry *ancestry = user;
    struct swvi_binary binary = swvi_binary_of(info);
    if (!holds(&binary, ancestry->address))
        return 0;
    const char *soname = dynamic_text(&binary, swvi_dynamic_value(&binary.dynamic, DT_SONAME));
    strncpy(ancestry->path, info->dlpi_name, sizeof ancestry->path - 1);
    strncpy(ancestry->soname, soname, sizeof ancestry->soname - 1);
    return 1;
}

/* A module was loaded for the first one that needs it, if that comes before it in the list. */
static int move_to_parent(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct ancestry *ancestry = user;
    struct swvi_binary binary = swvi_binary_of(info);
    if (holds(&binary, ancestry->address))
        return -1;
    for (const Elf64_Dyn *entry = NULL;
         (entry = swvi_dynamic_next(&binary.dynamic, DT_NEEDED, entry));) {
        const char *needed = dynamic_text(&binary, entry->d_un.d_val);
        if (strcmp(needed, ancestry->soname) == 0 ||
            strcmp(basename(needed), basename(ancestry->path)) == 0) {
            ancestry->address = binary.module.start;
            return 1;
        }
    }
    return 0;
}

/* Looks in the objects that one dlopen has brought, in the loader's own order. */
static void *find_in_local_scope(const char *name, uintptr_t caller)
{
    struct ancestry *ancestry = calloc(1, sizeof *ancestry);
    if (!ancestry)
        return NULL;
    ancestry->address = caller;
    while (swvi_each_module(describe_module, ancestry) &&
           swvi_each_module(move_to_parent, ancestry) > 0)
        continue;
    void *handle = *ancestry->path ? dlopen(ancestry->path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = handle ? dlsym(handle, name) : NULL;
    if (handle)
        dlclose(handle);
    free(ancestry);
    return function;
}

static bool is_ours(const void *function)
{
    return identity_of((uintptr_t)function) == identity_of((uintptr_t)bindings);
}

/* dlsym goes by its return address, so this must not end in a tail call. */
static NOINLINE uintptr_t ask_loader(const char *name, uintptr_t caller)
{
    void *volatile function = dlsym(RTLD_NEXT, name);
    if (!function)
        function = find_in_local_scope(name, caller);
    dlerror(); /* what we failed to find is not the host's error */
    return is_ours(function) ? 0 : (uintptr_t)function;
}

static uintptr_t find_for_caller(const char *name, uintptr_t caller)
{
    struct search search = search_modules(name, 0);
    /*
     * The host has probed for the name, and found ours. Without us it would have loaded an unwinder
     * itself, and backtrace(3) may yet load one, which must know of these frames.
     */
    if (!search.count) {
        if (!dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL))
            dlerror();
        search = search_modules(name, 0);
    }
    /*
     * Inside a write, libgcc is calling itself as we publish to it. A thread that holds the
     * loader's lock may be waiting for that write to end.
     */
    uintptr_t bound = search.count > 1 && !swvi_writing() ? ask_loader(name, caller) : 0;
    return bound ? bound : search.found;
}

static uintptr_t find_within(const char *name, uintptr_t sibling)
{
    return search_modules(name, sibling).found;
}

static uintptr_t find_once(uintptr_t (*find)(const char *, uintptr_t), const char *name,
                           uintptr_t address)
{
    uint64_t key = swvi_hash(swvi_hash(identity_of(address), (uintptr_t)name),
                             (uintptr_t)find + swvi_writing());
    struct binding *binding = &bindings[key % ARRAY_LENGTH(bindings)];
    uintptr_t function = binding->function;
    if (binding->check == check_of(key, function))
        return function;
    function = find(name, address);
    binding->function = function;
    binding->check = check_of(key, function);
    return function;
}

uintptr_t swvi_unwinder_function(const char *name, uintptr_t caller)
{
    return find_once(find_for_caller, name, caller);
}

uintptr_t swvi_unwinder_sibling(const char *name, uintptr_t sibling)
{
    return identity_of(sibling) ? find_once(find_within, name, sibling) : 0;
}

static bool begins_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_defined_only_by_us(const char *name, uintptr_t importer)
{
    if (!begins_with(name, "__register_frame") && !begins_with(name, "__deregister_frame"))
        return false;
    bool is_first = is_ours(dlsym(RTLD_DEFAULT, name));
    dlerror(); /* what we failed to find is not the host's error */
    return is_first && !(search_modules(name, 0).count && ask_loader(name, importer));
}

void swvi_unwinder_clear_weak_imports(const struct swvi_binary *binary)
{
    const Elf64_Sym *symbols = swvi_dynamic_table(&binary->dynamic, DT_SYMTAB);
    /* Such imports stand before the first symbol that a GNU hash table has. */
    const uint32_t *hashes = swvi_dynamic_table(&binary->dynamic, DT_GNU_HASH);
    size_t count = hashes ? hashes[1] : swvi_dynamic_symbol_count(&binary->dynamic);
    for (size_t i = 1; symbols && i < count; i++) {
        const char *name = dynamic_text(binary, symbols[i].st_name);
        if (symbols[i].st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbols[i].st_info) == STB_WEAK &&
            is_defined_only_by_us(name, binary->module.start))
            swvi_hooks_rebind_defined(binary->module.start, &(struct swvi_hook){.name = name}, 1);
    }
}
