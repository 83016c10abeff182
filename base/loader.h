/* dlopen for code that static programs link too. */
#ifndef SWV_BASE_LOADER_H
#define SWV_BASE_LOADER_H

#include <dlfcn.h>
#include <stddef.h>

/* Naming dlopen makes a static link warn. In a static program this finds nothing, and is NULL. */
static inline void *swvi_dlopen(const char *path, int flags)
{
    __typeof__(dlopen) *open = (__typeof__(dlopen) *)dlsym(RTLD_DEFAULT, "dlopen");
    return open ? open(path, flags) : NULL;
}

#endif
