/*
 * LLVM's libunwind, which stands in for libgcc in programs that use libc++. It defines libgcc's
 * __register_frame_info but does nothing there, and has calls of its own that take one FDE each.
 */
#include <limits.h>
#include <stdio.h>

#include "base/copies.h"
#include "base/dynamic.h"
#include "base/each_module.h"
#include "base/loader.h"
#include "base/util.h"
#include "jitreg/publish/tools.h"

#define LINKED_IN __attribute__((weak, visibility("default")))
LINKED_IN void __unw_add_dynamic_fde(uintptr_t fde);
LINKED_IN void __unw_remove_dynamic_fde(uintptr_t fde);

struct service {
    size_t size;
    struct swvi_fde_calls calls;
};

/* As with libgcc, only the copy of this library in the same object can reach a linked one. */
__attribute__((constructor(SWVI_CLAIM_PRIORITY))) static void offer_linked_list(void)
{
    static const struct service ours = {sizeof ours,
                                        {__unw_add_dynamic_fde, __unw_remove_dynamic_fde}};
    struct dl_find_object us, them;
    if (ours.calls.add && ours.calls.remove &&
        _dl_find_object((void *)offer_linked_list, &us) == 0 &&
        _dl_find_object((void *)ours.calls.add, &them) == 0 &&
        us.dlfo_link_map == them.dlfo_link_map)
        swvi_copies_claim(SWVI_SERVICE_LLVM_UNWIND, &ours);
}

struct search {
    unsigned to_skip;
    char path[PATH_MAX];
};

static int find_exporter(struct dl_phdr_info *object, size_t size, void *user)
{
    (void)size;
    struct search *search = user;
    struct swvi_dynamic dynamic =
        swvi_dynamic_of(object->dlpi_phdr, object->dlpi_phnum, object->dlpi_addr);
    if (!swvi_dynamic_symbol(&dynamic, "__unw_add_dynamic_fde") || search->to_skip--)
        return 0;
    snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
    return 1;
}

static size_t keep_list(struct swvi_publication *publication, size_t count,
                        struct swvi_fde_calls calls)
{
    for (size_t i = 0; i < count; i++)
        if (publication->llvm[i].add == calls.add)
            return count;
    if (calls.add && calls.remove)
        publication->llvm[count++] = calls;
    return count;
}

/* None is loaded for the purpose: a plugin may yet bring its own under the same name. */
bool swvi_llvm_find(struct swvi_publication *publication)
{
    const struct service *linked = swvi_copies_claim(SWVI_SERVICE_LLVM_UNWIND, NULL);
    size_t count = linked ? keep_list(publication, 0, linked->calls) : 0;
    for (unsigned index = 0; count < ARRAY_LENGTH(publication->llvm); index++) {
        struct search search;
        search.to_skip = index;
        if (!swvi_each_module(find_exporter, &search))
            break;
        /* The handle is kept, so that the library outlasts the code. */
        void *library = swvi_dlopen(*search.path ? search.path : NULL, RTLD_LAZY | RTLD_NOLOAD);
        if (library)
            count = keep_list(publication, count,
                              (struct swvi_fde_calls){dlsym(library, "__unw_add_dynamic_fde"),
                                                      dlsym(library, "__unw_remove_dynamic_fde")});
    }
    return count;
}

static void pass_fdes(const struct swvi_publication *publication, void (*call)(uintptr_t fde))
{
    for (size_t i = 0; call && i < publication->fde_count; i++)
        call((uintptr_t)(publication->eh_frame.data + publication->fdes[i].fde));
}

void swvi_llvm_add(const swv_code *code)
{
    for (size_t i = 0; i < ARRAY_LENGTH(code->publication->llvm); i++)
        pass_fdes(code->publication, code->publication->llvm[i].add);
}

void swvi_llvm_remove(const swv_code *code)
{
    for (size_t i = 0; i < ARRAY_LENGTH(code->publication->llvm); i++)
        pass_fdes(code->publication, code->publication->llvm[i].remove);
}
