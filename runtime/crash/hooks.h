/*
 * The calls of libc that crash reporting must see. `stackweave catch` exports the hooks under
 * libc's names; in a host that links us, they are written into the loaded objects' import tables.
 */
#ifndef SWV_RUNTIME_CRASH_HOOKS_H
#define SWV_RUNTIME_CRASH_HOOKS_H

#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "runtime/crash/service.h"

#define SWVI_HOOKS(X) \
    X(pthread_create) \
    X(thrd_create)    \
    X(sigaction)      \
    X(signal)         \
    X(__sysv_signal)  \
    X(sigaltstack)    \
    X(signalfd)       \
    X(sigwait)        \
    X(sigwaitinfo)    \
    X(sigtimedwait)   \
    X(kill)           \
    X(exit)           \
    X(_exit)          \
    X(_Exit)

#define SWVI_DECLARE_HOOK(name) __typeof__(name) swvi_hook_##name;
SWVI_HOOKS(SWVI_DECLARE_HOOK)

struct swvi_hook {
    const char *name;
    void (*hook)(void);
    void (*next)(void); /* what it passes the call to; NULL until it is looked up */
};

#define SWVI_NUMBER_HOOK(name) HOOK_##name,
enum {
    SWVI_HOOKS(SWVI_NUMBER_HOOK) HOOK_COUNT
};

extern struct swvi_hook swvi_hooks[HOOK_COUNT];

/* Points the imports of all loaded objects at the hooks. Not in a static program. */
void swvi_hooks_rebind(void);

#endif
