#include "base/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/arch.h"

#define KERNEL_SIGSET_SIZE 8
#define INVALID_HOW (-1)

_Atomic uint64_t swvi_system_calls;

/* Set when a seccomp filter or an emulator refuses process_vm_readv. */
static atomic_bool kernel_copy_refused;

static long counted(long number, long a, long b, long c, long d, long e)
{
    atomic_fetch_add_explicit(&swvi_system_calls, 1, memory_order_relaxed);
    return swvi_syscall(number, a, b, c, d, e, 0);
}

/*
 * rt_sigprocmask copies the set in before it looks at `how`, so it fails with EFAULT or with EINVAL
 * and changes nothing. Unlike mincore and msync, it is right about PROT_NONE.
 */
bool swvi_probe(uintptr_t address)
{
    uintptr_t page = address & -PROBE_UNIT;
    return page && counted(SYS_rt_sigprocmask, INVALID_HOW, (long)page, 0, KERNEL_SIGSET_SIZE, 0) ==
                       -EINVAL;
}

static bool page_known(const struct swvi_memory *memory, uintptr_t page)
{
    unsigned count = memory->page_count < REMEMBERED_PAGES ? memory->page_count : REMEMBERED_PAGES;
    while (count--)
        if (memory->pages[count] == page)
            return true;
    return false;
}

static void remember_page(struct swvi_memory *memory, uintptr_t page)
{
    memory->pages[memory->page_count++ % REMEMBERED_PAGES] = page;
}

bool swvi_page_readable(struct swvi_memory *memory, uintptr_t address)
{
    uintptr_t page = address & -PROBE_UNIT;
    if (page_known(memory, page))
        return true;
    if (!swvi_probe(page))
        return false;
    remember_page(memory, page);
    return true;
}

/* Not memcpy: a host built with ASan intercepts that, and would report a read of freed memory. */
__attribute__((no_sanitize("address", "thread"))) static void copy(char *to, uintptr_t from,
                                                                   size_t length)
{
    for (; length >= 8; to += 8, from += 8, length -= 8) {
        uintptr_t word = swvi_load(from);
        memcpy(to, &word, sizeof word);
    }
    while (length--)
        *to++ = *(const volatile char *)from++;
}

bool swvi_read(struct swvi_memory *memory, void *to, uintptr_t from, size_t length)
{
    if (from + length < from)
        return false;
    if (length && !swvi_on_stack(memory, from, length))
        for (uintptr_t page = from & -PROBE_UNIT; page < from + length; page += PROBE_UNIT)
            if (!swvi_page_readable(memory, page))
                return false;
    copy(to, from, length);
    return true;
}

bool swvi_read_wild(struct swvi_memory *memory, void *to, uintptr_t from, size_t length)
{
    uintptr_t page = from & -PROBE_UNIT;
    bool one_page = length <= PROBE_UNIT - (from - page);
    if (!page || swvi_on_stack(memory, from, length) || (one_page && page_known(memory, page)) ||
        atomic_load_explicit(&kernel_copy_refused, memory_order_relaxed))
        return swvi_read(memory, to, from, length);

    /* By thread, because the process's own id stops working once its first thread has exited. */
    struct iovec local = {to, length}, remote = {(void *)from, length};
    long self = counted(SYS_gettid, 0, 0, 0, 0, 0);
    long copied = counted(SYS_process_vm_readv, self, (long)&local, 1, (long)&remote, 1);
    if (copied >= 0 || copied == -EFAULT)
        return (size_t)copied == length;
    atomic_store_explicit(&kernel_copy_refused, true, memory_order_relaxed);
    return swvi_read(memory, to, from, length);
}
