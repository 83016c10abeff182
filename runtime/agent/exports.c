/* The hooks of runtime/signals/, under libc's names. */
#include <link.h>

#include "base/util.h"
#include "runtime/agent/agent.h"
#include "runtime/signals/hooks.h"
#include "runtime/signals/signals.h"

/* dlsym goes by its return address, so this must not end in a tail call. */
static NOINLINE void *find_next(const char *name)
{
    void *volatile next = dlsym(RTLD_NEXT, name);
    return next;
}

/* Other objects' constructors may call a hook before ours has run. */
static void find_all_next(void)
{
    static _Atomic bool found;
    if (found)
        return;
    swvi_hooks_point_at(find_next);
    found = true;
}

#define RETURN_int return
#define RETURN_sighandler_t return
#define RETURN_void

#define EXPORT_HOOK(result, name, parameters, arguments)                                   \
    __attribute__((visibility("default"))) result export_##name parameters __asm__(#name); \
    result export_##name parameters                                                        \
    {                                                                                      \
        find_all_next();                                                                   \
        RETURN_##result swvi_hook_##name arguments;                                        \
    }
SWVI_HOOKS(EXPORT_HOOK)

/* The loader looks names up in the order of its list. dlopen adds an object after libc. */
static bool is_ahead_of_libc(void)
{
    struct dl_find_object ours, libc;
    if (_dl_find_object((void *)find_next, &ours) || _dl_find_object((void *)__sigaction, &libc))
        return false;
    const struct link_map *map = ours.dlfo_link_map;
    while (map && map != libc.dlfo_link_map)
        map = map->l_next;
    return map != NULL;
}

void swvi_agent_interpose(void)
{
    if (!is_ahead_of_libc())
        return;
    find_all_next();
    swvi_signals_owner->note_interposed(find_next);
    swvi_agent_watch_plugins();
}
