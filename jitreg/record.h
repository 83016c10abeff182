/* What the registry keeps of one piece of code, and the sets that hold code and fibers. */
#ifndef SWV_JITREG_RECORD_H
#define SWV_JITREG_RECORD_H

#include "cfi/eh_frame.h"
#include "jitreg/tree.h"

/* A copy of a host's .eh_frame, or of the part that describes this code. */
struct swvi_code_eh {
    struct swvi_section section;
    size_t count;
    struct swvi_fde fdes[]; /* those for this code, by rising start */
};

/* One block from malloc, tables and text included. Readers find it complete and constant. */
struct swv_code {
    struct swvi_range range;
    const char *name, *source;
    const swv_layout_row *rows;
    const struct swvi_code_eh *eh;
    const swv_code_line *lines;
    const swv_code_inline *inlined;
    swv_layout_fn *layout;
    void *user;
    struct swvi_publication *publication;
    uint64_t definition;
    uint32_t row_count, line_count;
    int32_t first_line;
    uint8_t tier;
};

extern struct swvi_tree swvi_code_tree, swvi_fiber_tree;

/* Checks a desc of this version's size, and copies it. Errors as for swv_code_register. */
int swvi_record_make(const swv_code_desc *desc, swv_code **out);

/* Invalidates all cached rules if the range overlaps a loaded module. Signal-safe. */
void swvi_note_override(uintptr_t start, size_t length);

#endif
