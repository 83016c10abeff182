#include "base/probe.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/kernel_copy.h"
#include "base/valgrind.h"

#define INVALID_HOW (-1)

/* The last page of the address space is the kernel's. */
#define NEVER_READABLE (-PROBE_UNIT)

typedef bool probe_fn(uintptr_t page);

_Atomic uint64_t swvi_system_calls;

/*
 * rt_sigprocmask copies the set in before it looks at `how`, so it fails with EFAULT or with EINVAL
 * and changes nothing. Unlike mincore and msync, it is right about PROT_NONE.
 */
static bool probe_by_mask(uintptr_t page)
{
    return swvi_counted_call(SYS_rt_sigprocmask, INVALID_HOW, (long)page, 0, KERNEL_SIGSET_SIZE,
                             0) == -EINVAL;
}

/* Compares the page's first word with 0, and then wakes no waiter and moves none. */
static bool probe_by_futex(uintptr_t page)
{
    long result =
        swvi_counted_call(SYS_futex, (long)page, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, (long)page);
    return result == 0 || result == -EAGAIN;
}

/* Valgrind checks the memory that the other two calls read, but not the source of this copy. */
static bool probe_by_copy(uintptr_t page)
{
    char byte;
    return swvi_kernel_copy(&(struct swvi_kernel_copier){0}, &byte, page, sizeof byte);
}

static bool probe_nothing(uintptr_t page)
{
    (void)page;
    return false;
}

static bool tells_pages_apart(probe_fn *probe)
{
    return probe((uintptr_t)&swvi_system_calls & -PROBE_UNIT) && !probe(NEVER_READABLE);
}

/*
 * No manual promises the order of rt_sigprocmask's checks. qemu-user before 2022 looks at `how`
 * first, so that every page would pass, and Valgrind prints a warning for an invalid `how`.
 */
static probe_fn *choose_probe(void)
{
    probe_fn *first = swvi_valgrind(VALGRIND_IS_RUNNING, 0, 0) ? probe_by_copy : probe_by_mask;
    if (tells_pages_apart(first))
        return first;
    return tells_pages_apart(probe_by_futex) ? probe_by_futex : probe_nothing;
}

bool swvi_probe(uintptr_t address)
{
    static probe_fn *_Atomic chosen;
    probe_fn *probe = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (UNLIKELY(!probe))
        chosen = probe = choose_probe();
    return address >= PROBE_UNIT && probe(address & -PROBE_UNIT);
}
