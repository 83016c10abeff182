/* Registering a declared interpreter, as a VM with a ready-made callback. */
#include <errno.h>
#include <stdlib.h>

#include "base/arch.h"
#include "base/util.h"
#include "weave/interpreter.h"

#define FLAGS                                                                              \
    (SWV_INTERPRETER_NAME_IN_PLACE | SWV_INTERPRETER_SOURCE_IN_PLACE |                     \
     SWV_INTERPRETER_FRAMES_IN_PLACE | SWV_INTERPRETER_FOLD | SWV_INTERPRETER_EXACT_SEAL | \
     SWV_INTERPRETER_CALLS_BUILTINS)

struct ranges {
    swv_vm_range at[SWV_MAX_VM_RANGES];
    size_t count;
};

static bool place_is_valid(swv_place place)
{
    if (!place.reg)
        return true;
    int reg = swvi_reg_number(place.reg);
    return reg >= 0 && ARCH_CALLEE_SAVED_MASK >> reg & 1 && !place.cfa_offset;
}

static bool role_is_valid(uint32_t role)
{
    uint32_t activity = role & ~(uint32_t)SWV_ROLE_PLUMBING;
    return role == SWV_ROLE_PLUMBING || activity == SWV_ROLE_BUILTIN ||
           activity == SWV_ROLE_COLLECTOR || activity == SWV_ROLE_COMPILER;
}

/* Whether the places and paths say, in exactly one way, which frames a call is running. */
static bool shape_is_valid(const swv_interpreter_desc *desc)
{
    bool has_first = swvi_place_given(desc->first);
    if (!swvi_place_given(desc->last) || !!desc->caller.count + !!desc->stride != has_first)
        return false;
    if (!swvi_has_fibers(desc))
        return !desc->parent.count && !desc->frames.count && !swvi_place_given(desc->floor) &&
               !swvi_place_given(desc->ceiling);
    if (desc->stride)
        return desc->frames.count && !desc->frame_count.count != !desc->top.count;
    return has_first && !desc->frames.count && !desc->frame_count.count;
}

static int check(const swv_interpreter_desc *desc)
{
    if (desc->flags & ~(uint32_t)FLAGS)
        return -EOPNOTSUPP;
    if (!desc->start || !shape_is_valid(desc) || (desc->native_count && !desc->natives))
        return -EINVAL;
    const swv_place places[] = {desc->first, desc->last, desc->seal, desc->floor, desc->ceiling};
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++)
        if (!place_is_valid(places[i]))
            return -EINVAL;
    const swv_path *paths[] = {&desc->caller, &desc->function_name, &desc->source,
                               &desc->line,   &desc->first_line,    &desc->parent,
                               &desc->frames, &desc->frame_count,   &desc->top};
    for (size_t i = 0; i < ARRAY_LENGTH(paths); i++)
        if (paths[i]->count > ARRAY_LENGTH(paths[i]->offsets))
            return -EINVAL;
    return 0;
}

static int add_range(struct ranges *ranges, swv_vm_range range)
{
    if (ranges->count == ARRAY_LENGTH(ranges->at))
        return -ENOSPC;
    ranges->at[ranges->count++] = range;
    return 0;
}

static int add_function(struct ranges *ranges, swv_vm_range range)
{
    if (range.length)
        return add_range(ranges, range);
    uintptr_t start;
    if (swv_function_range((uintptr_t)range.start, &start, &range.length))
        return -ENOENT;
    range.start = (const void *)start;
    int error = add_range(ranges, range);
    if (error || swv_function_cold_range(start, &start, &range.length))
        return error;
    range.start = (const void *)start;
    return add_range(ranges, range);
}

static int register_vm(swv_interpreter *interpreter)
{
    swv_interpreter_desc *desc = &interpreter->desc;
    struct ranges ranges = {0};
    swv_vm_range loop = {.start = desc->start, .length = desc->length, .role = SWVI_ROLE_LOOP};
    int error = add_function(&ranges, loop);
    for (size_t i = 0; !error && i < desc->native_count; i++)
        error = role_is_valid(desc->natives[i].role) ? add_function(&ranges, desc->natives[i])
                                                     : -EINVAL;
    swv_vm_desc vm = {.size = sizeof vm,
                      .name = desc->name,
                      .identity = ranges.at[0].start,
                      .ranges = ranges.at,
                      .range_count = ranges.count,
                      .walk = swvi_interpreter_walk,
                      .user = desc};
    return error ? error : swv_vm_register(&vm, &interpreter->vm);
}

int swv_interpreter_register(const swv_interpreter_desc *desc, swv_interpreter **out)
{
    swv_interpreter *interpreter = malloc(sizeof *interpreter);
    if (!interpreter)
        return -ENOMEM;
    int error = swvi_copy_sized(&interpreter->desc, sizeof interpreter->desc, desc);
    if (!error)
        error = check(&interpreter->desc);
    if (!error)
        error = register_vm(interpreter);
    if (error)
        free(interpreter);
    else if (out)
        *out = interpreter;
    return error;
}

int swv_interpreter_unregister(swv_interpreter *interpreter)
{
    int error = interpreter ? swv_vm_unregister(interpreter->vm) : 0;
    if (!error)
        free(interpreter);
    return error;
}
