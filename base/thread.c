#include "base/thread.h"

#include <pthread.h>
#include <sys/syscall.h>

#include "base/arch.h"
#include "base/memory.h"

/*
 * The most stack that is probed at once. This bounds the time taken, and is less than the gap that
 * the kernel leaves under the main stack, so probing cannot run on into another mapping.
 */
#define MAX_PROVED_SPAN ((uintptr_t)64 << 20)

/* As much of glibc's thread descriptor as holds the stack's bounds, on either architecture. */
#define DESCRIPTOR_BYTES 2048

extern void *__libc_stack_end;

SIGNAL_SAFE_TLS struct swvi_own_stack swvi_own_stack = {.low = UINTPTR_MAX};

bool swvi_at_first_frame(uintptr_t sp)
{
    return sp + 16 - (uintptr_t)__libc_stack_end <= 32;
}

static bool is_first_thread(void)
{
    atomic_fetch_add_explicit(&swvi_system_calls, 2, memory_order_relaxed);
    return swvi_syscall(SYS_gettid, 0, 0, 0, 0, 0, 0) == swvi_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0);
}

/*
 * The lowest address of the stack of a thread that pthread_create made, or 0. Neither probing nor a
 * walk can find that address: with no guard page, a fiber's stack may lie right under the thread's,
 * and a switch between the two looks like one large frame.
 *
 * glibc puts the thread's descriptor and static TLS at the top of the stack's block. The descriptor
 * holds the block's start and size, side by side, at a private offset. So we look for two words
 * that describe a range around both the descriptor and the TLS. If several pairs do, the highest
 * start is taken, which at worst makes the stack seem too small.
 */
static uintptr_t find_bottom(void)
{
    uintptr_t self = (uintptr_t)pthread_self(), own = (uintptr_t)&swvi_own_stack, bottom = 0;
    uintptr_t low = self < own ? self : own, high = self < own ? own : self;
    if (!swvi_probe(self + DESCRIPTOR_BYTES - 1))
        return 0;
    for (uintptr_t at = self; at + 2 * sizeof at <= self + DESCRIPTOR_BYTES; at += sizeof at) {
        uintptr_t start = swvi_load(at), size = swvi_load(at + sizeof at);
        if (start > bottom && start < low && start + size - high < MAX_PROVED_SPAN)
            bottom = start;
    }
    return bottom;
}

/*
 * Sets `top`. If the bounds cannot be found, sets `floor` to the highest address, so that no sp
 * counts as being on this stack. The main stack needs no floor: the kernel keeps a gap under it.
 */
static void find_bounds(void)
{
    if (is_first_thread()) {
        swvi_own_stack.top = ((uintptr_t)__libc_stack_end | (PROBE_UNIT - 1)) + 1;
        return;
    }
    uintptr_t bottom = find_bottom();
    swvi_own_stack.floor = bottom - 1;
    if (bottom)
        swvi_own_stack.top = (uintptr_t)&swvi_own_stack;
}

/*
 * Each page is probed, because even within its bounds a stack may have guard pages: glibc's, or the
 * host's own.
 */
bool swvi_own_stack_learn(uintptr_t sp)
{
    if (!swvi_own_stack.top && !swvi_own_stack.floor)
        find_bounds();
    uintptr_t top = swvi_own_stack.top, floor = swvi_own_stack.floor;
    uintptr_t proved = swvi_own_stack.low < top ? swvi_own_stack.low : top;
    uintptr_t low = (sp - ARCH_RED_ZONE) & -PROBE_UNIT;
    if (sp <= floor || sp >= proved || proved - sp > MAX_PROVED_SPAN)
        return false;
    if (low + PROBE_UNIT <= sp && !swvi_probe(low))
        low += PROBE_UNIT;
    for (uintptr_t page = sp & -PROBE_UNIT; page < proved; page += PROBE_UNIT) {
        if (!swvi_probe(page)) {
            swvi_own_stack.floor = page + PROBE_UNIT - 1;
            return false;
        }
    }
    swvi_own_stack.low = low > floor ? low : floor + 1;
    return true;
}
