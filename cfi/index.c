#include "cfi/index.h"

#include <errno.h>

#include "base/array.h"

#define LARGEST_ALIGNMENT 64

/*
 * A linker that drops a section of code leaves its FDEs in .debug_frame, as if that section stood
 * at address 0. The first is easy to tell. gold adds each later function's offset, so those are
 * known by following on from an earlier one of their unit, which may have several such sections.
 */
struct dropped_code {
    size_t unit; /* each has its own CIE */
    size_t count;
    uint64_t ends[8];
};

static bool follows(uint64_t start, uint64_t end)
{
    uint64_t padding = start - end;
    return padding < LARGEST_ALIGNMENT && padding < (start & -start);
}

static bool is_dropped(struct dropped_code *dropped, const struct swvi_fde *fde, uintptr_t bias)
{
    if (dropped->unit != fde->cie_program)
        *dropped = (struct dropped_code){.unit = fde->cie_program};
    uint64_t start = fde->start - bias, *end = NULL;
    if (!start)
        end = &dropped->ends[dropped->count++ % ARRAY_LENGTH(dropped->ends)];
    for (size_t i = 0; !end && i < dropped->count && i < ARRAY_LENGTH(dropped->ends); i++)
        if (follows(start, dropped->ends[i]))
            end = &dropped->ends[i];
    if (end)
        *end = start + fde->length;
    return end;
}

static bool is_in_code(const struct swvi_fde *fde, const struct swvi_code_range *code, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fde->start >= code[i].start && fde->start + fde->length <= code[i].end)
            return fde->length;
    return false;
}

static int by_start(const void *a, const void *b)
{
    const struct swvi_fde_entry *x = a, *y = b;
    if (x->start != y->start)
        return x->start < y->start ? -1 : 1;
    return (x->offset > y->offset) - (x->offset < y->offset);
}

/*
 * Functions that the linker has merged have the same range, and any of their FDEs will do. Of FDEs
 * that overlap otherwise, nothing says which is true.
 */
static void drop_overlaps(struct swvi_fde_index *index)
{
    const struct swvi_fde_entry *all = index->entries;
    size_t kept = 0;
    for (size_t first = 0, next; first < index->count; first = next) {
        uint32_t end = all[first].start + all[first].length;
        bool agree = true;
        for (next = first + 1; next < index->count && all[next].start < end; next++) {
            agree &= all[next].start == all[first].start && all[next].length == all[first].length;
            if (end < all[next].start + all[next].length)
                end = all[next].start + all[next].length;
        }
        if (agree)
            index->entries[kept++] = all[first];
    }
    index->count = kept;
}

int swvi_fde_index_build(struct swvi_fde_index *index, const struct swvi_section *section,
                         size_t first, const struct swvi_code_range *code, size_t code_count)
{
    *index = (struct swvi_fde_index){.section = *section, .base = UINTPTR_MAX};
    for (size_t i = 0; i < code_count; i++)
        index->base = code[i].start < index->base ? code[i].start : index->base;
    struct dropped_code dropped = {0};
    size_t capacity = 0;
    for (size_t offset = first, next; offset <= UINT32_MAX; offset = next) {
        struct swvi_fde fde;
        if (!(next = swvi_eh_record_end(section, offset)))
            break;
        if (swvi_eh_read_fde(section, offset, &fde) < 0 ||
            (section->is_debug_frame && is_dropped(&dropped, &fde, section->address)) ||
            !is_in_code(&fde, code, code_count) ||
            fde.start + fde.length - index->base > UINT32_MAX)
            continue;
        if (!swvi_array_reserve(&index->entries, &capacity, index->count + 1,
                                sizeof *index->entries)) {
            index->count = 0;
            return -ENOMEM;
        }
        index->entries[index->count++] = (struct swvi_fde_entry){
            (uint32_t)(fde.start - index->base), (uint32_t)fde.length, (uint32_t)offset, 0};
    }
    if (index->count)
        qsort(index->entries, index->count, sizeof *index->entries, by_start);
    drop_overlaps(index);
    return 0;
}
