#include "jitreg/shape.h"

#include <errno.h>
#include <stdlib.h>

#include "base/arch.h"
#include ARCH_HEADER(jitreg, machine.h)

#define MAX_FRAME_SIZE (1U << 30)

static int check(const swv_code_desc *desc)
{
    if (desc->shape > SWV_SHAPE_FIXED)
        return -EOPNOTSUPP;
    bool has_frame = desc->shape >= SWV_SHAPE_FRAME_POINTER;
    uint32_t prologue = desc->shape == SWV_SHAPE_FRAME_POINTER ? MACHINE_SET_FP_SIZE : 0;
    if ((desc->shape && (desc->row_count || desc->eh_frame)) ||
        (has_frame ? desc->body_offset <= prologue : desc->body_offset || desc->return_count) ||
        (desc->shape == SWV_SHAPE_FIXED) != (desc->frame_size != 0) ||
        (desc->return_count && !desc->returns))
        return -EINVAL;
    return desc->frame_size > MAX_FRAME_SIZE || desc->return_count > INT32_MAX ? -ERANGE : 0;
}

static void add(swv_layout_row *rows, size_t *count, swv_layout_row row, uint32_t offset)
{
    row.code_offset = offset;
    rows[(*count)++] = row;
}

int swvi_shape_expand(swv_code_desc *desc, swv_layout_row **out)
{
    *out = NULL;
    int error = check(desc);
    if (error || !desc->shape)
        return error;
    swv_layout_row *rows = malloc((3 + 2 * desc->return_count) * sizeof *rows);
    if (!rows)
        return -ENOMEM;

    swv_layout_row entry = {.cfa_reg = SWV_REG_SP, .cfa_offset = ARCH_CALL_PUSH};
    swv_layout_row body = desc->shape == SWV_SHAPE_FIXED
                              ? swvi_row_with_fixed_frame((int32_t)desc->frame_size)
                              : swvi_row_with_record(SWV_REG_FP);
    size_t count = 0;
    add(rows, &count, entry, 0);
    if (desc->shape == SWV_SHAPE_FRAME_POINTER)
        add(rows, &count, swvi_row_with_record(SWV_REG_SP),
            desc->body_offset - MACHINE_SET_FP_SIZE);
    if (desc->shape != SWV_SHAPE_LEAF)
        add(rows, &count, body, desc->body_offset);
    for (size_t i = 0; i < desc->return_count; i++) {
        uint32_t after = desc->returns[i] + MACHINE_RET_SIZE;
        add(rows, &count, entry, desc->returns[i]);
        if (after < desc->length)
            add(rows, &count, body, after);
    }
    desc->rows = *out = rows;
    desc->row_count = count;
    return 0;
}
