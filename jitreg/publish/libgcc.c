/*
 * libgcc's list of frames. A process may hold two: one linked in, which its exceptions use, and
 * libgcc_s's, which glibc's backtrace loads. We call the forms of __register_frame that take their
 * storage from the caller, because it does not check its own allocation.
 */

#include "base/loader.h"
#include "base/util.h"
#include "jitreg/publish/tools.h"

#define LINKED_IN __attribute__((weak, visibility("default")))
LINKED_IN void __register_frame_info(const void *eh_frame, void *storage);
LINKED_IN void *__deregister_frame_info(const void *eh_frame);

enum {
    LINKED,
    SHARED
};

/* Threads that load at once store the same values. add is stored last. */
static struct {
    void (*_Atomic add)(const void *eh_frame, void *storage);
    void *(*_Atomic remove)(const void *eh_frame);
} lists[2];

bool swvi_libgcc_load(void)
{
    if (__deregister_frame_info) {
        lists[LINKED].remove = __deregister_frame_info;
        lists[LINKED].add = __register_frame_info;
    }
    void *library = lists[SHARED].add ? NULL : swvi_dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library) {
        lists[SHARED].remove = dlsym(library, "__deregister_frame_info");
        lists[SHARED].add = dlsym(library, "__register_frame_info");
    }
    return lists[LINKED].add || lists[SHARED].add;
}

void swvi_libgcc_add(const swv_code *code)
{
    struct swvi_publication *publication = code->publication;
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++) {
        publication->in_libgcc[i] =
            lists[i].add && (i == LINKED || lists[i].add != lists[LINKED].add);
        if (publication->in_libgcc[i])
            lists[i].add(publication->eh_frame.data, publication->libgcc[i]);
    }
}

void swvi_libgcc_remove(const swv_code *code)
{
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        if (code->publication->in_libgcc[i])
            lists[i].remove(code->publication->eh_frame.data);
}
