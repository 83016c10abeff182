/*
 * An agent that dlopen has loaded stands in front of nothing. The owner of signals redirects the
 * imports that it needs. These are the others that keep the host from harm.
 */
#include <link.h>
#include <string.h>

#include "base/array.h"
#include "base/each_module.h"
#include "base/util.h"
#include "runtime/agent/agent.h"
#include "runtime/signals/hooks.h"

static const char *const names[] = {"prctl", "syscall", "mlockall"};

/* An address in each of the host's objects. */
struct objects {
    uintptr_t own_bias;
    uintptr_t *addresses;
    size_t count, capacity;
};

static int list_object(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct objects *objects = user;
    if (info->dlpi_addr != objects->own_bias &&
        swvi_array_reserve(&objects->addresses, &objects->capacity, objects->count + 1,
                           sizeof *objects->addresses))
        objects->addresses[objects->count++] = (uintptr_t)info->dlpi_phdr;
    return 0;
}

void swvi_agent_redirect_own_hooks(void)
{
    /* A link map is a handle, and a search that begins at ours finds our own definition. */
    struct dl_find_object self;
    if (_dl_find_object((void *)names, &self))
        return;
    struct swvi_hook hooks[ARRAY_LENGTH(names)];
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (dlsym(RTLD_DEFAULT, names[i]) != dlsym(RTLD_NEXT, names[i]))
            return; /* we were preloaded, or another object stands in front of libc */
        hooks[i] = (struct swvi_hook){names[i], (void (*)(void))dlsym(self.dlfo_link_map, names[i]),
                                      (void (*)(void))dlsym(RTLD_NEXT, names[i])};
    }
    struct objects objects = {.own_bias = self.dlfo_link_map->l_addr};
    swvi_each_module(list_object, &objects);
    for (size_t i = 0; i < objects.count; i++)
        swvi_hooks_rebind_one(objects.addresses[i], hooks, ARRAY_LENGTH(hooks));
    free(objects.addresses);
}
