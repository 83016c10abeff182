/* Checked reads: memory is touched only after something has proved that it is readable. */
#ifndef SWV_BASE_MEMORY_H
#define SWV_BASE_MEMORY_H

#include <stdatomic.h>

#include "base/util.h"

/* The smallest page of either architecture. */
#define PROBE_UNIT ((uintptr_t)4096)
#define REMEMBERED_PAGES 32

/* What one walk has proved. It is not kept longer, because the host may then unmap it. */
struct swvi_memory {
    uintptr_t low, size; /* of the stack that the walk is on */
    unsigned page_count;
    uintptr_t pages[REMEMBERED_PAGES];
};

extern _Atomic uint64_t swvi_system_calls;

/* Asks the kernel whether the page that holds address is readable. */
bool swvi_probe(uintptr_t address);

/* The same, unless this walk already knows. */
bool swvi_page_readable(struct swvi_memory *memory, uintptr_t address);

/* The contracts are those of swv_walk_read and swv_walk_read_wild. */
bool swvi_read(struct swvi_memory *memory, void *to, uintptr_t from, size_t length);
bool swvi_read_wild(struct swvi_memory *memory, void *to, uintptr_t from, size_t length);

static inline bool swvi_on_stack(const struct swvi_memory *memory, uintptr_t from, size_t length)
{
    return from - memory->low < memory->size && length <= memory->size - (from - memory->low);
}

/* For memory that is proved readable, whatever a sanitizer makes of its owner's rights to it. */
#ifdef __SANITIZE_ADDRESS__
#define UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined"), noinline, unused))
#else
#define UNSANITIZED inline __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

static UNSANITIZED uintptr_t swvi_load(uintptr_t address)
{
    typedef uintptr_t unaligned_word __attribute__((aligned(1), may_alias));
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no stack begins at address 0 */
    return *(const volatile unaligned_word *)address;
}

static inline bool swvi_read_word(struct swvi_memory *memory, uintptr_t from, uintptr_t *to)
{
    if (UNLIKELY(!swvi_on_stack(memory, from, sizeof *to)))
        return swvi_read(memory, to, from, sizeof *to);
    *to = swvi_load(from);
    return true;
}

#endif
