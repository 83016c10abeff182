#include "weave/interpreter.h"

#include <errno.h>

#include "base/util.h"
#include "weave/interpreter_frames.h"

/* A place that is not given reads as 0. */
static bool read_place(swv_walk *walk, int index, swv_place place, uintptr_t *value)
{
    *value = 0;
    if (place.reg)
        return swv_walk_reg(walk, index, (int)place.reg, value);
    uintptr_t cfa = swv_walk_frame(walk, index)->cfa;
    return !place.cfa_offset ||
           (cfa && swv_walk_read(walk, value, cfa + (uintptr_t)place.cfa_offset, sizeof *value));
}

/* A call that is not sealed has no frames. Returns false if its words make no sense. */
static bool read_call(swv_walk *walk, int index, const swv_interpreter_desc *desc,
                      struct swvi_call *call)
{
    uintptr_t seal;
    *call = (struct swvi_call){0};
    if (!read_place(walk, index, desc->seal, &seal))
        return false;
    if (swvi_place_given(desc->seal) && seal != SWV_SEAL(swv_walk_frame(walk, index)->cfa)) {
        if (!(desc->flags & SWV_INTERPRETER_EXACT_SEAL))
            swv_walk_mark(walk, SWV_STACK_VM_TRIMMED);
        return true;
    }
    return read_place(walk, index, desc->first, &call->first) &&
           read_place(walk, index, desc->last, &call->last) &&
           read_place(walk, index, desc->floor, &call->floor) &&
           read_place(walk, index, desc->ceiling, &call->ceiling) &&
           (call->first || !call->last || !swvi_place_given(desc->first));
}

/* Field by field, since the text needs no clearing. */
static void begin_reporter(struct swvi_reporter *reporter, swv_walk *walk,
                           const swv_interpreter_desc *desc)
{
    reporter->walk = walk;
    reporter->desc = desc;
    reporter->description.fiber = 0;
    reporter->description.index = SWV_WALK_UNPLACED;
    reporter->description.is_last = reporter->description.is_innermost = true;
}

static int report_loop(struct swvi_reporter *reporter, int index)
{
    swv_description *description = &reporter->description;
    struct swvi_call call;
    if (!read_call(reporter->walk, index, reporter->desc, &call))
        return -EFAULT;
    /* A call further in has run this fiber too, and nothing says which frames are whose. */
    if (call.last && call.last == description->fiber && !call.ceiling)
        return -EFAULT;
    if (!call.last && !index)
        swv_walk_set_activity(reporter->walk, index, SWV_ACTIVITY_INTERPRETER);
    description->index = index;
    description->is_last = true;
    return swvi_report_call(reporter, &call);
}

static void apply_role(swv_walk *walk, int index, uint32_t role, uint32_t flags)
{
    bool is_loop = role == SWVI_ROLE_LOOP;
    if (role & SWV_ROLE_PLUMBING || (is_loop && flags & SWV_INTERPRETER_FOLD))
        swv_walk_fold(walk, index);
    if (role & SWV_ROLE_BUILTIN)
        swv_walk_set_activity(walk, index, SWV_ACTIVITY_NATIVE);
    else if (role & SWV_ROLE_COLLECTOR)
        swv_walk_set_activity(walk, index, SWV_ACTIVITY_GC);
    else if (role & SWV_ROLE_COMPILER)
        swv_walk_set_activity(walk, index, SWV_ACTIVITY_COMPILER);
    if (is_loop && flags & SWV_INTERPRETER_CALLS_BUILTINS && index &&
        !swv_walk_role(walk, index - 1) && swv_walk_frame(walk, index - 1)->kind == SWV_KIND_NATIVE)
        swv_walk_set_activity(walk, index - 1, SWV_ACTIVITY_NATIVE);
}

int swvi_interpreter_walk(swv_walk *walk, void *user)
{
    struct swvi_reporter reporter;
    begin_reporter(&reporter, walk, user);
    for (int index = 0, depth = swv_walk_depth(walk); index < depth; index++) {
        uint32_t role = swv_walk_role(walk, index);
        if (role)
            apply_role(walk, index, role, reporter.desc->flags);
        int error = role == SWVI_ROLE_LOOP ? report_loop(&reporter, index) : 0;
        if (error == -ENOBUFS)
            break;
        if (error)
            swv_walk_mark(walk, SWV_STACK_VM_LOST);
    }
    return 0;
}

struct coroutine {
    const swv_interpreter_desc *desc;
    struct swvi_call call;
};

static int report_coroutine(swv_walk *walk, void *user)
{
    const struct coroutine *coroutine = user;
    struct swvi_reporter reporter;
    begin_reporter(&reporter, walk, coroutine->desc);
    return swvi_report_call(&reporter, &coroutine->call);
}

int swv_interpreter_capture(const swv_interpreter *interpreter, const void *first, const void *last,
                            void *buffer, size_t buffer_size, const swv_stack **stack)
{
    if (!interpreter ||
        (!first && interpreter->desc.stride && !swvi_has_fibers(&interpreter->desc)))
        return -EINVAL;
    struct coroutine coroutine = {&interpreter->desc,
                                  {.first = (uintptr_t)first, .last = (uintptr_t)last}};
    swv_capture_options options = {.size = sizeof options,
                                   .flags = SWV_CAPTURE_STACKLESS,
                                   .walk = report_coroutine,
                                   .user = &coroutine};
    return swv_capture(NULL, &options, buffer, buffer_size, stack);
}

NOINLINE uintptr_t swv_cfa(void)
{
    swv_native_frame frames[2]; /* this function's, and its caller's */
    return swv_unwind(NULL, frames, 2) == 2 ? frames[1].cfa : 0;
}

uintptr_t swv_seal(uintptr_t cfa)
{
    return SWV_SEAL(cfa);
}
