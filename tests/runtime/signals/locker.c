/* Locks all its memory as an ordinary user, under a limit that holds it, but not a ring as well. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/budget.h"

#define LIMIT_BYTES (7 << 20)

int main(void)
{
    FOR_CPU_MS(40)
    for (int i = 0; i < 100000; i++)
        __asm__ volatile("");
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){LIMIT_BYTES, LIMIT_BYTES}))
        return 77;
    if (geteuid() == 0 && setuid(65534))
        return 77;
    return mlockall(MCL_CURRENT | MCL_FUTURE) != 0;
}
