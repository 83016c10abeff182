#include "jitreg/lookup.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "jitreg/import/frames.h"
#include "jitreg/record.h"

/*
 * To learn whether a range overlaps a module, one address in each page is looked up, since no
 * module is smaller than a page. A range that is too long for that is assumed to overlap one.
 */
#define PROBE_STEP 4096
#define PROBE_LIMIT (1U << 30)

struct swvi_tree swvi_code_tree, swvi_fiber_tree, swvi_imported_tree;
_Atomic uint64_t swvi_imports_dropped;

const swv_code *swvi_code_find(uintptr_t address)
{
    return (const swv_code *)swvi_tree_find(&swvi_code_tree, address);
}

uintptr_t swvi_code_start(const swv_code *code)
{
    return code->range.start;
}

/* The last entry at or before the offset, or NULL. Rows and lines both begin with their offset. */
static const void *entry_at(const void *table, size_t count, size_t size, uintptr_t offset)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint32_t *)((const char *)table + middle * size) <= offset)
            low = middle + 1;
        else
            count = middle;
    }
    return low ? (const char *)table + (low - 1) * size : NULL;
}

static int eh_rule(const struct swvi_code_eh *eh, uintptr_t address, struct swvi_rule *rule)
{
    size_t low = 0, high = eh->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (eh->fdes[middle].start <= address)
            low = middle;
        else
            high = middle;
    }
    const struct swvi_fde *fde = &eh->fdes[low];
    if (address - fde->start >= fde->length)
        return -ENOENT;
    return swvi_eh_rule(&eh->section, fde, address, rule) ? -ENOENT : 0;
}

int swvi_code_rule(const swv_code *code, uintptr_t address, struct swvi_rule *rule,
                   swv_layout_fn **layout, void **user)
{
    *layout = code->layout;
    *user = code->user;
    if (code->eh)
        return eh_rule(code->eh, address, rule);
    const swv_layout_row *row =
        entry_at(code->rows, code->row_count, sizeof *row, address - code->range.start);
    return row ? swvi_rule_from_row(row, rule) : -ENOENT;
}

/* After the first call, *position numbers the inlined call that was described last. */
void swvi_code_frame(const swv_code *code, uintptr_t address, uint32_t *position,
                     swv_vm_frame *frame)
{
    *frame = (swv_vm_frame){.size = sizeof *frame,
                            .name = code->name,
                            .source = code->source,
                            .first_line = code->first_line,
                            .definition = code->definition,
                            .kind = SWV_KIND_JIT,
                            .tier = code->tier};
    if (*position) {
        const swv_code_inline *callee = &code->inlined[*position - 1];
        frame->line = callee->call_line;
        *position = callee->caller;
    } else {
        const swv_code_line *line =
            entry_at(code->lines, code->line_count, sizeof *line, address - code->range.start);
        frame->line = line ? line->line : 0;
        *position = line ? line->inlined : 0;
    }
    if (*position) {
        const swv_code_inline *call = &code->inlined[*position - 1];
        frame->name = call->name;
        frame->source = call->source;
        frame->first_line = call->first_line;
        frame->definition = call->definition;
        frame->flags = SWV_FRAME_INLINED;
    }
    frame->name_length = frame->name ? strlen(frame->name) : 0;
    frame->source_length = frame->source ? strlen(frame->source) : 0;
}

bool swvi_fiber_find(uintptr_t address, uintptr_t *low, uintptr_t *high)
{
    const struct swvi_range *range = swvi_tree_find(&swvi_fiber_tree, address);
    if (!range)
        return false;
    *low = range->start;
    *high = range->end;
    return true;
}

static bool in_module(uintptr_t address)
{
    struct dl_find_object object;
    return _dl_find_object((void *)address, &object) == 0;
}

void swvi_note_override(uintptr_t start, size_t length)
{
    bool overrides = length > PROBE_LIMIT || in_module(start + length - 1);
    for (size_t offset = 0; !overrides && offset < length; offset += PROBE_STEP)
        overrides = in_module(start + offset);
    if (overrides)
        atomic_fetch_add(&swvi_override_epoch, 1);
}
