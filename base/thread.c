#include "base/thread.h"

#include <sys/syscall.h>

#include "base/arch.h"
#include "base/memory.h"

/* Less than the gap that the kernel leaves under the first stack, and a bound on the probing. */
#define MAX_PROVED_SPAN ((uintptr_t)64 << 20)

extern void *__libc_stack_end;

SIGNAL_SAFE_TLS struct swvi_thread swvi_thread = {.low = UINTPTR_MAX};

bool swvi_at_first_frame(uintptr_t sp)
{
    return sp + 16 - (uintptr_t)__libc_stack_end <= 32;
}

static bool is_first_thread(void)
{
    atomic_fetch_add_explicit(&swvi_system_calls, 2, memory_order_relaxed);
    return swvi_syscall(SYS_gettid, 0, 0, 0, 0, 0, 0) == swvi_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0);
}

/* glibc puts a thread's static TLS at the top of its stack, but for the first thread's. */
static uintptr_t find_top(uintptr_t sp)
{
    uintptr_t first = ((uintptr_t)__libc_stack_end | (PROBE_UNIT - 1)) + 1;
    uintptr_t own = (uintptr_t)&swvi_thread;
    if (first - sp < MAX_PROVED_SPAN)
        return first;
    return own - sp < MAX_PROVED_SPAN && !is_first_thread() ? own : 0;
}

/* A guard page or a gap lies between a thread's stack and any other, so no hole means ours. */
bool swvi_thread_learn(uintptr_t sp)
{
    if (sp <= swvi_thread.floor)
        return false;
    uintptr_t top = swvi_thread.top ? swvi_thread.top : find_top(sp);
    uintptr_t proved = swvi_thread.low < top ? swvi_thread.low : top;
    uintptr_t low = (sp - ARCH_RED_ZONE) & -PROBE_UNIT;
    if (sp >= proved || proved - sp > MAX_PROVED_SPAN)
        return false;
    if (low + PROBE_UNIT <= sp && !swvi_probe(low))
        low += PROBE_UNIT;
    for (uintptr_t page = sp & -PROBE_UNIT; page < proved; page += PROBE_UNIT) {
        if (!swvi_probe(page)) {
            swvi_thread.floor = page + PROBE_UNIT - 1;
            return false;
        }
    }
    swvi_thread.top = top;
    swvi_thread.low = low;
    return true;
}
