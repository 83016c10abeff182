/* The unwinders other than our own. Each pointer is NULL until swv_unwinder_load sets it. */
#ifndef SWV_NATIVE_UNWINDERS_H
#define SWV_NATIVE_UNWINDERS_H

#include "native/cursor.h"

extern _Atomic(swvi_other_unwinder *) swvi_libunwind_step;
extern _Atomic(int (*)(void **pcs, int max)) swvi_glibc_backtrace;

/* Exists only in builds that offer libunwind. Returns 0 or -ENOENT. */
int swvi_libunwind_load(void);

#endif
