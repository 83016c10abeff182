/* Registering a declared interpreter, as a VM with a ready-made callback. */
#include <errno.h>
#include <stdlib.h>

#include "base/arch.h"
#include "base/util.h"
#include "weave/interpreter.h"

struct swv_interpreter {
    swv_interpreter_desc desc;
    swv_vm *vm;
};

static bool place_is_valid(swv_place place)
{
    if (!place.reg)
        return true;
    int reg = swvi_reg_number(place.reg);
    return reg >= 0 && ARCH_CALLEE_SAVED_MASK >> reg & 1 && !place.cfa_offset;
}

static int check(const swv_interpreter_desc *desc)
{
    if (desc->flags & ~(SWV_INTERPRETER_NAME_IN_PLACE | SWV_INTERPRETER_SOURCE_IN_PLACE))
        return -EOPNOTSUPP;
    if (!desc->start || !swvi_place_given(desc->first) || !swvi_place_given(desc->last) ||
        !place_is_valid(desc->first) || !place_is_valid(desc->last) ||
        !place_is_valid(desc->seal) || !desc->caller.count == !desc->stride)
        return -EINVAL;
    const swv_path *paths[] = {&desc->caller, &desc->function_name, &desc->source, &desc->line,
                               &desc->first_line};
    for (size_t i = 0; i < ARRAY_LENGTH(paths); i++)
        if (paths[i]->count > ARRAY_LENGTH(paths[i]->offsets))
            return -EINVAL;
    return 0;
}

static int register_vm(swv_interpreter *interpreter)
{
    swv_interpreter_desc *desc = &interpreter->desc;
    uintptr_t start = (uintptr_t)desc->start;
    if (!desc->length && swv_function_range(start, &start, &desc->length))
        return -ENOENT;
    swv_vm_range range = {
        .start = (const void *)start, .length = desc->length, .role = SWVI_INTERPRETER_ROLE};
    swv_vm_desc vm = {.size = sizeof vm,
                      .name = desc->name,
                      .identity = range.start,
                      .ranges = &range,
                      .range_count = 1,
                      .walk = swvi_interpreter_walk,
                      .user = desc};
    return swv_vm_register(&vm, &interpreter->vm);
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
