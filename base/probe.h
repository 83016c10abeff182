/* Asking the kernel whether a page is readable, without touching the page. Signal-safe. */
#ifndef SWV_BASE_PROBE_H
#define SWV_BASE_PROBE_H

#include <stdatomic.h>

#include "base/arch.h"
#include "base/util.h"

/* The smallest page of either architecture. */
#define PROBE_UNIT ((uintptr_t)4096)

#define KERNEL_SIGSET_SIZE 8

/* The system calls that walks have made, for swv_counters_get. */
extern _Atomic uint64_t swvi_system_calls;

static inline long swvi_counted_call(long number, long a, long b, long c, long d, long e)
{
    atomic_fetch_add_explicit(&swvi_system_calls, 1, memory_order_relaxed);
    return swvi_syscall(number, a, b, c, d, e, 0);
}

/*
 * Whether the page that holds address is readable now. Another thread may unmap the page a moment
 * later, so this permits a load only from memory that the calling thread is using.
 */
bool swvi_probe(uintptr_t address);

#endif
