#include "base/memory.h"

#include "base/valgrind.h"

/* A page's number, less the bits that choose its set. It may be too large to be kept. */
static uintptr_t tag_of(uintptr_t page)
{
    return page / PROBE_UNIT / PAGE_SETS + 1;
}

static bool page_known(const struct swvi_memory *memory, uintptr_t page)
{
    size_t set = page / PROBE_UNIT % PAGE_SETS;
    if (!(memory->cleared_sets >> set & 1))
        return false;
    for (size_t way = 0; way < PAGE_WAYS; way++)
        if (memory->pages[set][way] == tag_of(page))
            return true;
    return false;
}

static void remember_page(struct swvi_memory *memory, uintptr_t page)
{
    size_t set = page / PROBE_UNIT % PAGE_SETS;
    uint32_t *ways = memory->pages[set];
    if (tag_of(page) > UINT32_MAX)
        return;
    for (size_t way = PAGE_WAYS - 1; way > 0; way--)
        ways[way] = memory->cleared_sets >> set & 1 ? ways[way - 1] : 0;
    ways[0] = (uint32_t)tag_of(page);
    memory->cleared_sets |= 1U << set;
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

/*
 * Not memcpy: a host built with ASan intercepts that, and would report a read of freed memory.
 * Valgrind reports a load of freed memory, but takes whatever the kernel copies for good data.
 */
static bool copy_proved(struct swvi_memory *memory, void *to, uintptr_t from, size_t length)
{
    return (UNLIKELY(swvi_under_valgrind) && swvi_kernel_copy(&memory->copier, to, from, length)) ||
           swvi_load_bytes(to, from, length);
}

_Atomic uint64_t swvi_familiar_pages[2][FAMILIAR_WORDS];

static bool are_familiar(uintptr_t from, size_t length)
{
    for (uintptr_t at = from; at - from < length; at = (at | (PROBE_UNIT - 1)) + 1)
        if (!swvi_is_familiar(at))
            return false;
    return true;
}

/* If threads do this at once, a page may be forgotten, but none is made up. */
static void make_familiar(uintptr_t address)
{
    uintptr_t region = address / FAMILIAR_REGION;
    _Atomic uint64_t *first = &swvi_familiar_pages[0][swvi_familiar_index(region)];
    _Atomic uint64_t *second = &swvi_familiar_pages[1][swvi_familiar_index(region)];
    uint64_t word = *first, bit = (uint64_t)1 << (address / PROBE_UNIT % 32);
    if (region >> 32)
        return;
    if (word >> 32 != region) {
        uint64_t other = *second;
        atomic_store_explicit(second, word, memory_order_relaxed);
        word = other >> 32 == region ? other : region << 32;
    }
    atomic_store_explicit(first, word | bit, memory_order_relaxed);
}

static bool load_recovers(struct swvi_memory *memory, uintptr_t from, size_t length)
{
    if (swvi_loads_recover(memory) && memory->recovers == ANSWER_KEPT &&
        !are_familiar(from, length))
        memory->recovers = (uint8_t)swvi_recovery_confirm();
    return memory->recovers >= ANSWER_KEPT;
}

static bool load(void *to, uintptr_t from, size_t length)
{
    if (!swvi_load_bytes(to, from, length))
        return false;
    for (uintptr_t at = from; at - from < length; at = (at | (PROBE_UNIT - 1)) + 1)
        if (!swvi_is_familiar(at))
            make_familiar(at);
    return true;
}

/* Null pointers are the commonest garbage, and a fault costs as much as a thousand loads. */
static bool is_impossible(uintptr_t from, size_t length)
{
    return from < PROBE_UNIT || from + length < from;
}

static bool is_promised(const struct swvi_memory *memory, uintptr_t from, size_t length)
{
    return from < memory->promised_end && from >= memory->promised_low &&
           length <= memory->promised_end - from;
}

static bool host_says_readable(const struct swvi_memory *memory, uintptr_t from, size_t length)
{
    return memory->readable &&
           (is_promised(memory, from, length) || memory->readable(from, length, memory->user));
}

bool swvi_read(struct swvi_memory *memory, void *to, uintptr_t from, size_t length)
{
    if (swvi_on_stack(memory, from, length) || !length)
        return copy_proved(memory, to, from, length);
    if (UNLIKELY(memory->is_all_wild))
        return swvi_read_wild(memory, to, from, length);
    if (is_impossible(from, length))
        return false;
    if (memory->vouched || host_says_readable(memory, from, length))
        return copy_proved(memory, to, from, length);
    if (load_recovers(memory, from, length))
        return load(to, from, length);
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
    if (load_recovers(memory, from, length))
        return load(to, from, length);
    uintptr_t page = from & -PROBE_UNIT;
    if (length <= PROBE_UNIT - (from - page) && page_known(memory, page))
        return copy_proved(memory, to, from, length);
    return swvi_kernel_copy(&memory->copier, to, from, length);
}

static bool cell_holds(struct swvi_memory *memory, const struct swvi_cell *cell)
{
    unsigned mask = cell->place & CELL_MASK, first = (unsigned)__builtin_ctz(mask);
    unsigned end = 32 - (unsigned)__builtin_clz(mask);
    _Alignas(CELL_BYTES) uint8_t bytes[CELL_BYTES] = {0};
    struct swvi_cell copy = *cell;
    copy.place = swvi_cell_place((uintptr_t)bytes) | mask;
    return (cell->place & CELL_WILD ? swvi_read_wild : swvi_read)(
               memory, bytes + first, swvi_cell_address(cell) + first, end - first) &&
           swvi_compare_cells(&copy, 1);
}

static bool is_proved(const struct swvi_memory *memory, const struct swvi_cell *cell)
{
    return !swvi_under_valgrind && ((memory->vouched && !(cell->place & CELL_WILD)) ||
                                    page_known(memory, swvi_cell_address(cell) & -PROBE_UNIT));
}

static bool is_cell_promised(const struct swvi_memory *memory, const struct swvi_cell *cell)
{
    return is_promised(memory, swvi_cell_address(cell), CELL_BYTES);
}

bool swvi_cells_hold(struct swvi_memory *memory, const struct swvi_cell *cells, size_t count)
{
    for (size_t at = 0, next = 1; at < count; at = next++) {
        const struct swvi_cell *cell = &cells[at];
        bool promised = is_cell_promised(memory, cell),
             proved = promised || is_proved(memory, cell);
        while (proved && next < count &&
               (promised ? is_cell_promised(memory, &cells[next])
                         : swvi_cells_are_alike(cell, &cells[next])))
            next++;
        if (proved ? !swvi_compare_cells(cell, next - at) : !cell_holds(memory, cell))
            return false;
    }
    return true;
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
