#include "native/supplement.h"

/* It bounds the time of a step. */
#define MOST_HASHED_BYTES 4096

_Atomic(struct swvi_supplement *) swvi_supplements;

uint32_t swvi_supplement_hash_code(const struct swvi_fde_index *index,
                                   const struct swvi_fde_entry *entry)
{
    size_t length = entry->length < MOST_HASHED_BYTES ? entry->length : MOST_HASHED_BYTES;
    return (uint32_t)swvi_hash_bytes(0, (const void *)(index->base + entry->start), length);
}

static bool search(const struct swvi_fde_index *index, bool checks_code, uintptr_t pc, bool found,
                   struct swvi_section *section, struct swvi_fde *fde)
{
    const struct swvi_fde_entry *entry = swvi_fde_index_find(index, pc);
    if (!entry || (found && pc - fde->start < fde->length))
        return found;
    uintptr_t start = index->base + entry->start;
    struct swvi_fde ours;
    if ((found && start < fde->start && pc - start >= entry->length) ||
        (checks_code && swvi_supplement_hash_code(index, entry) != entry->code_hash) ||
        swvi_eh_read_fde(&index->section, entry->offset, &ours) < 0 || ours.start != start)
        return found;
    *section = index->section;
    *fde = ours;
    return true;
}

bool swvi_supplement_search(uint64_t module_id, uintptr_t pc, bool found,
                            struct swvi_section *section, struct swvi_fde *fde)
{
    const struct swvi_supplement *each = swvi_supplements;
    while (each && each->module_id != module_id)
        each = each->next;
    if (!each)
        return found;
    found = search(&each->eh_frame, false, pc, found, section, fde);
    return search(&each->debug_frame, each->checks_code, pc, found, section, fde);
}
