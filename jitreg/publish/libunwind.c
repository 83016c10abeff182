/*
 * libunwind's dynamic tables. Of their formats, libunwind implements only DWARF's on x86-64 and
 * aarch64.
 */
#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include "base/loader.h"
#include "jitreg/publish/tools.h"

/* libunwind's function names are macros, which expand to the real symbols. */
#define SYMBOL(library, macro) dlsym(library, ARCH_PATH(macro))

_Static_assert(sizeof(unw_dyn_info_t) <= sizeof((struct swvi_publication *)NULL)->libunwind,
               "a publication has room for libunwind's entry");

/* Threads that load at once store the same values. */
static void (*_Atomic add)(unw_dyn_info_t *), (*_Atomic cancel)(unw_dyn_info_t *);
static void (*_Atomic flush)(unw_addr_space_t, unw_word_t, unw_word_t);
static unw_addr_space_t *_Atomic space;

static bool loaded(void)
{
    return add && cancel && flush && space;
}

bool swvi_libunwind_tables_load(void)
{
    void *library = loaded() ? NULL : swvi_dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (library) {
        add = dlsym(library, "_U_dyn_register");
        cancel = dlsym(library, "_U_dyn_cancel");
        flush = SYMBOL(library, unw_flush_cache);
        space = SYMBOL(library, unw_local_addr_space);
    }
    return loaded();
}

void swvi_libunwind_add(const swv_code *code)
{
    struct swvi_publication *publication = code->publication;
    unw_dyn_info_t *entry = (unw_dyn_info_t *)publication->libunwind;
    entry->start_ip = code->range.start;
    entry->end_ip = code->range.end;
    entry->format = UNW_INFO_FORMAT_IP_OFFSET;
    entry->u.rti.name_ptr = (uintptr_t)swvi_published_name(code);
    entry->u.rti.segbase = (uintptr_t)publication->eh_frame.data;
    entry->u.rti.table_data = (uintptr_t)publication->fdes;
    entry->u.rti.table_len =
        publication->fde_count * sizeof *publication->fdes / sizeof(unw_word_t);
    add(entry);
}

void swvi_libunwind_remove(const swv_code *code)
{
    cancel((unw_dyn_info_t *)code->publication->libunwind);
    /* libunwind caches rules by address, and the next code at this address may have other rules. */
    flush(*space, code->range.start, code->range.end);
}
