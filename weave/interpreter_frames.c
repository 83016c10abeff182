#include "weave/interpreter_frames.h"

#include <errno.h>

#include "base/util.h"

/*
 * Only this many links of a chain are checked, so that a capture's time does not grow with the
 * depth of a recursion.
 */
#define MAX_CHECKED 4096

/* How far under our own frame a callback's variables may have been. */
#define CALLBACK_STACK 4096

/* The link lies before the frame, because both of the public structs may grow. */
struct described {
    swv_description *description;
    swv_vm_frame frame;
};

swv_description *swv_describing(swv_vm_frame *frame)
{
    return ((swv_description **)frame)[-1];
}

/* Gives the field's address, or 0 if there is none or a pointer on the way is NULL. */
static bool follow(swv_walk *walk, uintptr_t object, const swv_path *path, uintptr_t *field)
{
    *field = 0;
    for (uint32_t i = 0; i < path->count; i++) {
        if (i && !swv_walk_read(walk, &object, *field, sizeof object))
            return false;
        *field = object ? object + (uintptr_t)path->offsets[i] : 0;
        if (!object)
            break;
    }
    return true;
}

static bool read_pointer(swv_walk *walk, uintptr_t object, const swv_path *path, bool in_place,
                         uintptr_t *value)
{
    return follow(walk, object, path, value) &&
           (in_place || !*value || swv_walk_read(walk, value, *value, sizeof *value));
}

static bool read_number(swv_walk *walk, uintptr_t object, const swv_path *path, int32_t *value)
{
    uintptr_t field;
    *value = 0;
    return follow(walk, object, path, &field) &&
           (!field || swv_walk_read(walk, value, field, sizeof *value));
}

static bool follow_link(swv_walk *walk, const swv_path *link, uintptr_t *object)
{
    return read_pointer(walk, *object, link, false, object);
}

/*
 * Whether the links from `object` come to `goal`, or with `or_end` to NULL. If they are unreadable
 * or go round, nothing on the way can be believed.
 */
static bool leads_to(swv_walk *walk, const swv_path *link, uintptr_t object, uintptr_t goal,
                     bool or_end)
{
    /* Brent's cycle detection: a cycle returns to what was noted at the last power of two. */
    uintptr_t noted = 0;
    for (unsigned steps = 1; object != goal && steps < MAX_CHECKED; steps++) {
        if (!object || object == noted)
            return !object && or_end;
        if (!(steps & (steps - 1)))
            noted = object;
        if (!follow_link(walk, link, &object))
            return false;
    }
    return true;
}

/* Whether following callers from `frame` comes to `goal`. */
static bool is_chain(const struct swvi_reporter *reporter, uintptr_t frame, uintptr_t goal)
{
    int32_t stride = reporter->desc->stride;
    if (!stride)
        return leads_to(reporter->walk, &reporter->desc->caller, frame, goal, false);
    intptr_t distance = (intptr_t)(frame - goal);
    return goal && distance != INTPTR_MIN && distance % stride == 0 && distance / stride >= 0;
}

static bool read_paths(swv_walk *walk, const swv_interpreter_desc *desc, uintptr_t address,
                       swv_vm_frame *frame)
{
    uintptr_t name, source;
    if (!read_pointer(walk, address, &desc->function_name,
                      desc->flags & SWV_INTERPRETER_NAME_IN_PLACE, &name) ||
        !read_pointer(walk, address, &desc->source, desc->flags & SWV_INTERPRETER_SOURCE_IN_PLACE,
                      &source))
        return false;
    frame->name = (const char *)name;
    frame->source = (const char *)source;
    return read_number(walk, address, &desc->line, &frame->line) &&
           read_number(walk, address, &desc->first_line, &frame->first_line);
}

/* A text that lies just under `live` was in a variable of the callback, which has returned. */
static void replace_if_dead(swv_walk *walk, uintptr_t live, const char **text, size_t *length)
{
    if (live - (uintptr_t)*text > CALLBACK_STACK)
        return;
    *text = "[text left in a local variable of describe]";
    *length = 0;
    swv_walk_mark(walk, SWV_STACK_VM_LOST);
}

/* Out of line, so that the description's text lies above this function's frame. */
static NOINLINE int emit(struct swvi_reporter *reporter, uintptr_t address)
{
    swv_walk *walk = reporter->walk;
    const swv_interpreter_desc *desc = reporter->desc;
    swv_description *description = &reporter->description;
    struct described described = {description,
                                  {.size = sizeof(swv_vm_frame), .kind = SWV_KIND_INTERPRETED}};
    swv_vm_frame *frame = &described.frame;
    if (!read_paths(walk, desc, address, frame))
        return -EFAULT;
    if (desc->describe) {
        uintptr_t live = (uintptr_t)__builtin_frame_address(0);
        description->text[0] = '\0';
        if (!desc->describe(walk, address, frame, desc->user))
            return -EFAULT;
        replace_if_dead(walk, live, &frame->name, &frame->name_length);
        replace_if_dead(walk, live, &frame->source, &frame->source_length);
    }
    description->is_last = description->is_innermost = false;
    return swv_walk_emit(walk, description->index, frame);
}

/* Emits from `frame` outward to `end`, which is itself emitted only if it is `included`. */
static int emit_run(struct swvi_reporter *reporter, uintptr_t frame, uintptr_t end, bool included)
{
    const swv_interpreter_desc *desc = reporter->desc;
    if (!is_chain(reporter, frame, end))
        return -EFAULT;
    while (frame != end) {
        int error = frame ? emit(reporter, frame) : -EFAULT;
        if (error)
            return error;
        if (desc->stride)
            frame -= (uintptr_t)desc->stride;
        else if (!follow_link(reporter->walk, &desc->caller, &frame))
            return -EFAULT;
    }
    return included ? emit(reporter, end) : 0;
}

static int emit_list(struct swvi_reporter *reporter, uintptr_t fiber, uintptr_t floor,
                     uintptr_t ceiling)
{
    if (!ceiling && !read_pointer(reporter->walk, fiber, &reporter->desc->top, false, &ceiling))
        return -EFAULT;
    return emit_run(reporter, ceiling, floor, false);
}

static int emit_array(struct swvi_reporter *reporter, uintptr_t fiber, uintptr_t floor,
                      uintptr_t ceiling)
{
    swv_walk *walk = reporter->walk;
    const swv_interpreter_desc *desc = reporter->desc;
    uintptr_t frames, top, stride = (uintptr_t)desc->stride;
    int32_t count;
    if (!read_pointer(walk, fiber, &desc->frames, desc->flags & SWV_INTERPRETER_FRAMES_IN_PLACE,
                      &frames) ||
        !read_pointer(walk, fiber, &desc->top, false, &top) ||
        !read_number(walk, fiber, &desc->frame_count, &count))
        return -EFAULT;
    uintptr_t under = frames - stride; /* where the caller of the outermost would be */
    if (ceiling || !top)
        top = under + (ceiling ? ceiling : (uintptr_t)count) * stride;
    return emit_run(reporter, top, under + floor * stride, false);
}

static int emit_fibers(struct swvi_reporter *reporter, const struct swvi_call *call)
{
    const swv_interpreter_desc *desc = reporter->desc;
    uintptr_t fiber = call->last;
    /* A fiber that has just been unhooked from its resumer still has true frames of its own. */
    if (!leads_to(reporter->walk, &desc->parent, fiber, call->first, true))
        return -EFAULT;
    for (int count = 0; fiber && count < MAX_CHECKED; count++) {
        uintptr_t floor = fiber == call->first ? call->floor : 0;
        uintptr_t ceiling = count ? 0 : call->ceiling;
        reporter->description.fiber = fiber;
        int error = desc->stride ? emit_array(reporter, fiber, floor, ceiling)
                                 : emit_list(reporter, fiber, floor, ceiling);
        if (error || fiber == call->first)
            return error;
        if (!follow_link(reporter->walk, &desc->parent, &fiber))
            return -EFAULT;
    }
    return fiber || call->first ? -EFAULT : 0;
}

int swvi_report_call(struct swvi_reporter *reporter, const struct swvi_call *call)
{
    const swv_interpreter_desc *desc = reporter->desc;
    if (!call->last)
        return 0;
    if (swvi_has_fibers(desc))
        return emit_fibers(reporter, call);
    if (!swvi_place_given(desc->first))
        return emit(reporter, call->last);
    return emit_run(reporter, call->last, call->first, call->first);
}
