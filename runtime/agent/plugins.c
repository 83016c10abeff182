/*
 * What the agent does as the program loads an object. It tells the recorder of it: see loads.h.
 *
 * A plugin that is loaded with RTLD_DEEPBIND finds the C library's functions before the agent's. So
 * its imports are redirected as it is loaded, and its threads are followed like any others.
 *
 * We learn of the loading without standing in front of dlopen, whose search goes by its caller. The
 * start-up code of every object calls __gmon_start__, if anybody defines that, after relocation and
 * before the object's constructors.
 */
#include <dlfcn.h>
#include <errno.h>

#include "base/util.h"
#include "native/indexing/refresh.h"
#include "runtime/agent/agent.h"
#include "runtime/agent/jits.h"
#include "runtime/agent/loads.h"
#include "runtime/agent/sandbox.h"
#include "runtime/signals/hooks.h"
#include "weave/owner.h"

/*
 * What a sampled thread must not call behind our back. Such a plugin may well bring a library with
 * its own `exit`, `kill` or `sigaction`, and mean to call that; so those are left alone.
 */
#define LIST_WAIT(result, name, parameters, arguments) HOOK_##name,
static const int redirected[] = {HOOK_pthread_create,  HOOK_thrd_create,
                                 HOOK_sigaltstack,     HOOK_sigprocmask,
                                 HOOK_pthread_sigmask, HOOK_signalfd,
                                 HOOK_sigwait,         HOOK_sigwaitinfo,
                                 HOOK_sigtimedwait,    SWVI_MASKED_WAITS(LIST_WAIT)};

/* With the exported functions, which an ordinary plugin's imports would be bound to anyway. */
static struct swvi_hook hooks[ARRAY_LENGTH(redirected)];
static _Atomic size_t hook_count;

static bool is_in_agent(void *address)
{
    struct dl_find_object ours, found;
    return _dl_find_object(hooks, &ours) == 0 && _dl_find_object(address, &found) == 0 &&
           found.dlfo_link_map == ours.dlfo_link_map;
}

/* A name that another object defines ahead of us, as a sanitizer does, is left to that object. */
void swvi_agent_watch_plugins(void)
{
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(redirected); i++) {
        struct swvi_hook hook = swvi_hooks[redirected[i]];
        void *first = dlsym(RTLD_DEFAULT, hook.name);
        if (is_in_agent(first))
            hooks[count++] = (struct swvi_hook){hook.name, (void (*)(void))first, hook.next};
    }
    hook_count = count;
}

/* The program's libraries start up before it is settled which copy of the core owns the walk. */
static bool knows_owner;

__attribute__((constructor)) static void note_owner_known(void)
{
    knows_owner = true;
}

static void index_new_modules(void)
{
    if (!knows_owner || swvi_sandbox_is_entered())
        return;
    if (swvi_is_owner)
        swvi_modules_index_while_loading();
    else
        swv_modules_index();
}

__attribute__((visibility("default"))) void __gmon_start__(void);

void __gmon_start__(void)
{
    int saved_errno = errno;
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    if (hook_count)
        swvi_hooks_rebind_one(caller, hooks, hook_count);
    index_new_modules();
    swvi_loads_note(caller);
    swvi_agent_note_jit(caller);
    errno = saved_errno;
}
