/* dlopen for code that static programs link too. */
#ifndef SWV_BASE_LOADER_H
#define SWV_BASE_LOADER_H

#include <dlfcn.h>
#include <stddef.h>

/*
 * The linker warns about any static program that refers to dlopen, so the function is looked up at
 * run time. In a static program that look-up fails, and the result is NULL.
 */
static inline void *swvi_dlopen(const char *path, int flags)
{
    __typeof__(dlopen) *open = (__typeof__(dlopen) *)dlsym(RTLD_DEFAULT, "dlopen");
    return open ? open(path, flags) : NULL;
}

#endif
