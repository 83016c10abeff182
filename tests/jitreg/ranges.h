/* Registrations at addresses where no code is. The registry never looks there. */
#ifndef SWV_TESTS_JITREG_RANGES_H
#define SWV_TESTS_JITREG_RANGES_H

#include "jitreg/calls.h"
#include "jitreg/lookup.h"

#define NOWHERE ((uintptr_t)1 << 52)

/* The row says where the range starts, so a reader can tell whether a record is whole. */
static inline int add_range(uintptr_t offset, size_t length, swv_code **out)
{
    swv_layout_row row = {.cfa_reg = SWV_REG_SP, .cfa_offset = (int32_t)offset};
    swv_code_desc desc = {.size = sizeof desc,
                          .start = (const void *)(NOWHERE + offset),
                          .length = length,
                          .name = "range",
                          .rows = &row,
                          .row_count = 1};
    return swvi_code_register(&desc, out);
}

#define ABSENT (-1)
#define BROKEN (-2)

static inline long start_of(const swv_code *code, uintptr_t offset)
{
    struct swvi_rule rule;
    swv_layout_fn *layout;
    void *user;
    if (!code)
        return ABSENT;
    uintptr_t start = swvi_code_start(code) - NOWHERE;
    return swvi_code_rule(code, NOWHERE + offset, &rule, &layout, &user) == 0 &&
                   (uintptr_t)rule.cfa.offset == start
               ? (long)start
               : BROKEN;
}

/* The start of the range that holds the offset, ABSENT or BROKEN. */
static inline long find_range(uintptr_t offset)
{
    struct swvi_read read;
    swvi_read_begin(&read);
    long start = start_of(swvi_code_find(NOWHERE + offset), offset);
    swvi_read_end(&read);
    return start;
}

#endif
