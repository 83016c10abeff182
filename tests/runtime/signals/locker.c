/*
 * Locks all its memory as an ordinary user, under a limit that holds it, but not the agent as well.
 * Under a limit that does not hold it, the call must still fail.
 */
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/budget.h"

#define LIMIT_BYTES (5 << 20)

static char data[1 << 16] __attribute__((aligned(1 << 16)));

static int set_limit(rlim_t bytes)
{
    return setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, LIMIT_BYTES});
}

/* The kernel refuses to discard pages that are locked. */
static int is_locked(void *start)
{
    return madvise(start, sizeof data, MADV_DONTNEED) != 0 && errno == EINVAL;
}

int main(void)
{
    FOR_CPU_MS(40)
    for (int i = 0; i < 100000; i++)
        __asm__ volatile("");
    if (set_limit(1 << 20) || (geteuid() == 0 && setuid(65534)))
        return 77;
    if (mlockall(MCL_CURRENT | MCL_FUTURE) == 0 || errno != ENOMEM || is_locked(data))
        return 1;
    if (set_limit(LIMIT_BYTES) || mlockall(MCL_CURRENT | MCL_FUTURE) != 0 || !is_locked(data))
        return 2;
    void *later = mmap(NULL, sizeof data, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return later != MAP_FAILED && is_locked(later) ? 0 : 3;
}
