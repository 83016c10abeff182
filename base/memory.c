#include "base/memory.h"

#include <string.h>

#include "base/recovery.h"
#include "base/valgrind.h"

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

/* Valgrind reports a load of freed memory, but takes whatever the kernel copies for good data. */
static bool copy_proved(struct swvi_memory *memory, void *to, uintptr_t from, size_t length)
{
    if (LIKELY(!swvi_under_valgrind) || !swvi_kernel_copy(&memory->copier, to, from, length))
        copy(to, from, length);
    return true;
}

static bool loads_recover(struct swvi_memory *memory)
{
    if (UNLIKELY(memory->recovers == ANSWER_NOT_ASKED))
        memory->recovers = swvi_recovery_is_ready() ? ANSWER_YES : ANSWER_NO;
    return memory->recovers == ANSWER_YES;
}

/* Null pointers are the commonest garbage, and a fault costs as much as a thousand loads. */
static bool is_impossible(uintptr_t from, size_t length)
{
    return from < PROBE_UNIT || from + length < from;
}

static bool host_says_readable(const struct swvi_memory *memory, uintptr_t from, size_t length)
{
    return memory->readable && memory->readable(from, length, memory->user);
}

bool swvi_read(struct swvi_memory *memory, void *to, uintptr_t from, size_t length)
{
    if (swvi_on_stack(memory, from, length) || !length)
        return copy_proved(memory, to, from, length);
    if (is_impossible(from, length))
        return false;
    if (memory->vouched || host_says_readable(memory, from, length))
        return copy_proved(memory, to, from, length);
    if (loads_recover(memory))
        return swvi_recovery->copy(to, from, length);
    for (uintptr_t page = from & -PROBE_UNIT; page < from + length; page += PROBE_UNIT)
        if (!swvi_page_readable(memory, page))
            return false;
    return copy_proved(memory, to, from, length);
}

bool swvi_read_wild(struct swvi_memory *memory, void *to, uintptr_t from, size_t length)
{
    if (swvi_on_stack(memory, from, length) || !length)
        return copy_proved(memory, to, from, length);
    if (is_impossible(from, length))
        return false;
    if (host_says_readable(memory, from, length))
        return copy_proved(memory, to, from, length);
    if (loads_recover(memory))
        return swvi_recovery->copy(to, from, length);
    uintptr_t page = from & -PROBE_UNIT;
    if (length <= PROBE_UNIT - (from - page) && page_known(memory, page))
        return copy_proved(memory, to, from, length);
    return swvi_kernel_copy(&memory->copier, to, from, length);
}

bool swvi_read_stack(struct swvi_memory *memory, void *to, uintptr_t from, size_t length)
{
    return swvi_near_stack(memory, from) ? swvi_read(memory, to, from, length)
                                         : swvi_read_wild(memory, to, from, length);
}

bool swvi_can_read_wild(void)
{
    static const char known = 1;
    char byte;
    return swvi_read_wild(&(struct swvi_memory){0}, &byte, (uintptr_t)&known, sizeof byte);
}
