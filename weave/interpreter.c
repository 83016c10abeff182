#include "weave/interpreter.h"

#include <errno.h>

/*
 * Only this many links of a chain of VM frames are checked, so that a capture's time does not grow
 * with the depth of a recursion.
 */
#define MAX_CHECKED 4096

static bool read_place(swv_walk *walk, int index, swv_place place, uintptr_t *value)
{
    if (place.reg)
        return swv_walk_reg(walk, index, (int)place.reg, value);
    uintptr_t cfa = swv_walk_frame(walk, index)->cfa;
    return cfa && swv_walk_read(walk, value, cfa + (uintptr_t)place.cfa_offset, sizeof *value);
}

/* The field's address, or 0 if there is none, or a pointer on the way is NULL or unreadable. */
static uintptr_t follow(swv_walk *walk, uintptr_t address, const swv_path *path)
{
    for (uint32_t i = 0; i < path->count; i++) {
        if (i && (!swv_walk_read(walk, &address, address, sizeof address) || !address))
            return 0;
        address += (uintptr_t)path->offsets[i];
    }
    return path->count ? address : 0;
}

static uintptr_t read_field(swv_walk *walk, uintptr_t frame, const swv_path *path, size_t size)
{
    uintptr_t address = follow(walk, frame, path), value = 0;
    return address && swv_walk_read(walk, &value, address, size) ? value : 0;
}

static const char *text_at(swv_walk *walk, uintptr_t frame, const swv_path *path, bool in_place)
{
    return (const char *)(in_place ? follow(walk, frame, path)
                                   : read_field(walk, frame, path, sizeof(char *)));
}

static uintptr_t caller_of(swv_walk *walk, const swv_interpreter_desc *desc, uintptr_t frame)
{
    return desc->stride ? frame - (uintptr_t)desc->stride
                        : read_field(walk, frame, &desc->caller, sizeof frame);
}

/*
 * Whether following callers from `last` leads to `first`. If not, none of those frames can be
 * believed.
 */
static bool is_chain(swv_walk *walk, const swv_interpreter_desc *desc, uintptr_t first,
                     uintptr_t last)
{
    if (desc->stride) {
        intptr_t distance = (intptr_t)(last - first);
        return first && distance != INTPTR_MIN && distance % desc->stride == 0 &&
               distance / desc->stride >= 0;
    }
    /*
     * Brent's cycle detection: a cycle returns to the frame that was noted at the last power of
     * two.
     */
    uintptr_t noted = 0;
    for (unsigned steps = 1; last && last != noted; steps++) {
        if (last == first || steps == MAX_CHECKED)
            return true;
        if (!(steps & (steps - 1)))
            noted = last;
        last = caller_of(walk, desc, last);
    }
    return false;
}

static int emit(swv_walk *walk, int index, const swv_interpreter_desc *desc, uintptr_t address)
{
    swv_vm_frame frame = {
        .size = sizeof frame,
        .kind = SWV_KIND_INTERPRETED,
        .name = text_at(walk, address, &desc->function_name,
                        desc->flags & SWV_INTERPRETER_NAME_IN_PLACE),
        .source =
            text_at(walk, address, &desc->source, desc->flags & SWV_INTERPRETER_SOURCE_IN_PLACE),
        .line = (int32_t)read_field(walk, address, &desc->line, sizeof(int32_t)),
        .first_line = (int32_t)read_field(walk, address, &desc->first_line, sizeof(int32_t))};
    if (desc->describe && !desc->describe(walk, address, &frame, desc->user))
        return -EFAULT;
    return swv_walk_emit(walk, index, &frame);
}

static int emit_run(swv_walk *walk, int index, const swv_interpreter_desc *desc)
{
    if (swvi_place_given(desc->seal)) {
        uintptr_t seal;
        if (!read_place(walk, index, desc->seal, &seal))
            return -EFAULT;
        if (seal != SWV_SEAL(swv_walk_frame(walk, index)->cfa)) {
            swv_walk_mark(walk, SWV_STACK_VM_TRIMMED);
            return 0;
        }
    }
    uintptr_t first, frame;
    if (!read_place(walk, index, desc->first, &first) ||
        !read_place(walk, index, desc->last, &frame) ||
        (frame && !is_chain(walk, desc, first, frame)))
        return -EFAULT;
    for (; frame; frame = caller_of(walk, desc, frame)) {
        int error = emit(walk, index, desc, frame);
        if (error || frame == first)
            return error;
    }
    return 0;
}

int swvi_interpreter_walk(swv_walk *walk, void *user)
{
    for (int index = 0; index < swv_walk_depth(walk); index++) {
        if (swv_walk_role(walk, index) != SWVI_INTERPRETER_ROLE)
            continue;
        int error = emit_run(walk, index, user);
        if (error == -ENOBUFS)
            break;
        if (error)
            swv_walk_mark(walk, SWV_STACK_VM_LOST);
    }
    return 0;
}
