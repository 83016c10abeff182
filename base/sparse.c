#include "base/sparse.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/arch.h"

/*
 * Under mlockall(MCL_FUTURE), the kernel fills in every page of a mapping as soon as the mapping is
 * accessible. So it is made inaccessible, then unlocked, and only then given its permissions.
 */
void *swvi_map_sparse(size_t size, size_t guard)
{
    long start = swvi_syscall(SYS_mmap, 0, (long)size, PROT_NONE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start < 0)
        return NULL;
    swvi_syscall(SYS_munlock, start, (long)size, 0, 0, 0, 0);
    if (swvi_syscall(SYS_mprotect, start + (long)guard, (long)(size - guard),
                     PROT_READ | PROT_WRITE, 0, 0, 0) == 0)
        return (void *)start;
    swvi_syscall(SYS_munmap, start, (long)size, 0, 0, 0, 0);
    return NULL;
}
