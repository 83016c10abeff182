/*
 * libgcc's list of registered unwind data. A process may hold two such lists: that of a statically
 * linked libgcc, which the program's exceptions use, and that of libgcc_s, which glibc's backtrace
 * loads. We call __register_frame_info, which takes its storage from the caller, because
 * __register_frame does not check its own allocation.
 */
#include "base/copies.h"
#include "base/loader.h"
#include "base/util.h"
#include "jitreg/publish/tools.h"

#define LINKED_IN __attribute__((weak, visibility("default")))
LINKED_IN void __register_frame_info(const void *eh_frame, void *storage);
LINKED_IN void *__deregister_frame_info(const void *eh_frame);

/* It comes with those two. The agent defines them as well, but only to pass the calls on. */
LINKED_IN const void *_Unwind_Find_FDE(void *pc, void *bases);

struct swvi_libgcc {
    size_t size;
    void (*_Atomic add)(const void *eh_frame, void *storage);
    void *(*_Atomic remove)(const void *eh_frame);
};

/* Threads that load at once store the same values. */
static struct swvi_libgcc shared;

/*
 * A statically linked libgcc can be reached only by the copy of this library that is in the same
 * object. Another copy may own the registry, so the functions are offered as a service.
 */
__attribute__((constructor(SWVI_CLAIM_PRIORITY))) static void offer_linked_list(void)
{
    static struct swvi_libgcc ours = {sizeof ours, __register_frame_info, __deregister_frame_info};
    struct dl_find_object us, them;
    if (ours.add && ours.remove && _dl_find_object((void *)offer_linked_list, &us) == 0 &&
        _dl_find_object((void *)_Unwind_Find_FDE, &them) == 0 &&
        us.dlfo_link_map == them.dlfo_link_map)
        swvi_copies_claim(SWVI_SERVICE_LIBGCC, &ours);
}

bool swvi_libgcc_find(struct swvi_publication *publication)
{
    void *library = shared.add ? NULL : swvi_dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library) {
        shared.remove = dlsym(library, "__deregister_frame_info");
        shared.add = dlsym(library, "__register_frame_info");
    }
    /* A claim with no table takes nothing, and only returns the owner, if there is one. */
    const struct swvi_libgcc *linked = swvi_copies_claim(SWVI_SERVICE_LIBGCC, NULL);
    publication->libgcc[0].list = shared.add ? &shared : NULL;
    publication->libgcc[1].list = linked;
    return shared.add || linked;
}

void swvi_libgcc_add(const swv_code *code)
{
    struct swvi_publication *made = code->publication;
    for (size_t i = 0; i < ARRAY_LENGTH(made->libgcc); i++)
        if (made->libgcc[i].list)
            made->libgcc[i].list->add(made->eh_frame.data, made->libgcc[i].storage);
}

void swvi_libgcc_remove(const swv_code *code)
{
    struct swvi_publication *made = code->publication;
    for (size_t i = 0; i < ARRAY_LENGTH(made->libgcc); i++)
        if (made->libgcc[i].list)
            made->libgcc[i].list->remove(made->eh_frame.data);
}
