/* For preloaded objects: the definition of a function that we stand in front of. */
#ifndef SWV_RUNTIME_AGENT_NEXT_H
#define SWV_RUNTIME_AGENT_NEXT_H

#include <dlfcn.h>

/* Found on first use, since another object's constructor may call us before our own has run. */
#define NEXT(function) ((__typeof__(&(function)))swvi_next(&next_##function, #function))
#define DECLARE_NEXT(function) static _Atomic(void *) next_##function

static inline void *swvi_next(_Atomic(void *) *known, const char *name)
{
    if (!*known)
        *known = dlsym(RTLD_NEXT, name);
    return *known;
}

#endif
