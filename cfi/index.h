/* An index of our own, for unwind data that the linker has given none. */
#ifndef SWV_CFI_INDEX_H
#define SWV_CFI_INDEX_H

#include "cfi/eh_frame.h"

struct swvi_code_range {
    uintptr_t start, end;
};

struct swvi_fde_entry {
    uint32_t start, length; /* of the code, from the index's base */
    uint32_t offset;        /* of the FDE in the section */
    uint32_t code_hash;     /* left to the index's owner */
};

struct swvi_fde_index {
    struct swvi_section section;
    uintptr_t base;
    struct swvi_fde_entry *entries; /* from malloc; sorted, and no two overlap */
    size_t count;
};

/*
 * Lists the section's FDEs from offset `first` on, as far as each lies within one of the ranges of
 * code. It leaves out those that are damaged or in doubt. Returns 0 or -ENOMEM. Not signal-safe.
 */
int swvi_fde_index_build(struct swvi_fde_index *index, const struct swvi_section *section,
                         size_t first, const struct swvi_code_range *code, size_t code_count);

/* The last entry that starts at or before pc, or NULL. Signal-safe. */
static inline const struct swvi_fde_entry *swvi_fde_index_find(const struct swvi_fde_index *index,
                                                               uintptr_t pc)
{
    const struct swvi_fde_entry *entry = index->entries;
    if (!index->count || pc < index->base + entry->start)
        return NULL;
    for (size_t half, count = index->count; (half = count / 2); count -= half)
        entry += entry[half].start <= pc - index->base ? half : 0;
    return entry;
}

#endif
