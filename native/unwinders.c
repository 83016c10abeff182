#include "native/unwinders.h"

#include <errno.h>
#include <execinfo.h>

#include "native/derive.h"

_Atomic(swvi_other_unwinder *) swvi_libunwind_step;
_Atomic(int (*)(void **pcs, int max)) swvi_glibc_backtrace;

/* The first call loads libgcc, which must not happen in a handler. */
static int load_backtrace(void)
{
    void *pc;
    if (backtrace(&pc, 1) != 1)
        return -ENOENT;
    swvi_glibc_backtrace = backtrace;
    return 0;
}

int swvi_unwinder_load(int unwinder)
{
    switch (unwinder) {
    case SWV_UNWINDER_BUILTIN:
        return 0;
    case SWV_UNWINDER_LIBUNWIND:
#ifdef SWV_WITH_LIBUNWIND
        return swvi_libunwind_load();
#else
        return -ENOSYS;
#endif
    case SWV_UNWINDER_BACKTRACE:
        return load_backtrace();
    default:
        return -EINVAL;
    }
}

int swvi_decoder_load(void)
{
#ifdef SWV_WITH_ZYDIS
    return swvi_zydis_load();
#else
    return -ENOSYS;
#endif
}
