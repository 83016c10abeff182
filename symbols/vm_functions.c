#include "symbols/vm_functions.h"

#include "hosts/table.h"
#include "symbols/process.h"

/* One VM's pass over a stack, from the inside out. */
struct pass {
    const struct swvi_naming *naming;
    const char *vm;
    const swv_source_frame *last_script; /* the outermost that is placed, or NULL */
    const swv_source_frame *end;
    bool carrying; /* a script, a built-in function or an extension runs further in */
};

static struct file *file_of(const swv_source_frame *frame)
{
    return ((const struct module *)frame->module)->file;
}

static const struct builtin *builtin_of(const swv_source_frame *frame, struct builtins *builtins)
{
    uintptr_t address = frame->pc - !(frame->flags & SWV_FRAME_EXACT_PC) - frame->module->bias;
    return swvi_builtin_at(file_of(frame), builtins, address);
}

/* Whether a built-in function has jumped to this frame's code, and is not restored itself. */
static bool stands_for_jumper(const struct pass *pass, const swv_source_frame *frame,
                              const struct builtin *sequel, struct builtins *builtins)
{
    const swv_source_frame *caller = frame + 1;
    bool was_jumped_to = !sequel->is_called;
    for (; caller < pass->end && !(caller->flags & (SWV_FRAME_PHYSICAL | SWV_FRAME_GAP));
         caller++) {
        if (caller->flags & SWV_FRAME_RESTORED && caller->module == frame->module &&
            builtin_of(caller, builtins))
            return false;
        was_jumped_to |= (caller->flags & (SWV_FRAME_RESTORED | SWV_FRAME_TAIL_GAP)) != 0;
    }
    if (was_jumped_to || caller == pass->end || caller->flags & SWV_FRAME_GAP)
        return was_jumped_to;
    return caller->module != frame->module ||
           swvi_is_call_by_pointer(file_of(frame), builtins, caller->pc - caller->module->bias);
}

static void name_builtin(const struct pass *pass, swv_source_frame *frame,
                         struct builtins *builtins)
{
    const struct builtin *builtin = builtin_of(frame, builtins);
    if (!builtin || (builtin->is_sequel && !stands_for_jumper(pass, frame, builtin, builtins)))
        return;
    frame->vm_name = builtin->name;
    frame->vm = pass->vm;
    frame->flags &= ~(uint32_t)SWV_FRAME_VM_INTERNAL;
    /* The name replaces the offset of a function with no symbol, so the digest must hold that. */
    if (frame->flags & SWV_FRAME_NO_SYMBOL && frame->definition)
        frame->definition = swvi_hash(frame->definition, builtin->entry);
}

/* The function by which a program or a thread has entered the VM shows how all this began. */
static bool is_way_in(const struct pass *pass, const swv_source_frame *frame)
{
    const swv_source_frame *caller = frame + 1;
    while (caller < pass->end && caller->flags & SWV_FRAME_TAIL_GAP)
        caller++;
    return frame > pass->last_script && (caller == pass->end || caller->module != frame->module);
}

static void mark_native(struct pass *pass, swv_source_frame *frame)
{
    struct module *module = (struct module *)frame->module;
    struct builtins *builtins = module->file ? swvi_builtins_of(module->file, pass->naming) : NULL;
    if (!builtins || !builtins->uses_vm)
        return;
    if (!frame->vm_name && frame->pc && !(frame->flags & SWV_FRAME_INLINED))
        name_builtin(pass, frame, builtins);
    bool is_vm = pass->naming->is_vm_alone(module->name);
    bool has_symbol = frame->name && !(frame->flags & SWV_FRAME_NO_SYMBOL);
    if (!frame->vm_name && ((is_vm && pass->carrying && !is_way_in(pass, frame)) ||
                            (has_symbol && pass->naming->is_plumbing(frame->name))))
        frame->flags |= SWV_FRAME_VM_INTERNAL;
    pass->carrying |= frame->vm_name || !is_vm;
}

/* Unknown tail callers begin with a function that the next frame, already marked, has called. */
static void mark_gap(const struct pass *pass, swv_source_frame *gap, bool carrying)
{
    const struct module *module = (const struct module *)gap[1].module;
    bool is_vms = gap[1].vm == pass->vm || (module && pass->naming->is_vm_alone(module->name));
    if (gap[1].flags & SWV_FRAME_VM_INTERNAL || (carrying && is_vms))
        gap->flags |= SWV_FRAME_VM_INTERNAL;
}

static void mark_frames(struct swvi_source_stack *stack, const struct swvi_naming *naming,
                        const char *vm)
{
    struct pass pass = {naming, vm, stack->frames, stack->frames + stack->count, false};
    for (const swv_source_frame *frame = stack->frames; frame < pass.end; frame++)
        if (frame->vm == vm && frame->kind != SWV_KIND_NATIVE)
            pass.last_script = frame;
    for (swv_source_frame *frame = stack->frames; frame < pass.end; frame++) {
        bool was_carrying = pass.carrying;
        if (frame->kind != SWV_KIND_NATIVE)
            pass.carrying |= frame->vm == vm;
        else if (frame->module)
            mark_native(&pass, frame);
        if (frame > stack->frames && frame[-1].flags & SWV_FRAME_TAIL_GAP)
            mark_gap(&pass, frame - 1, was_carrying);
    }
}

void swvi_mark_vm_functions(struct swvi_source_stack *stack)
{
    const char *done = NULL;
    for (size_t i = 0; i < stack->count; i++) {
        const char *vm = stack->frames[i].vm;
        if (!vm || vm == done)
            continue;
        const struct swvi_naming *naming = swvi_naming_for(vm);
        if (naming && naming->list_builtins)
            mark_frames(stack, naming, vm);
        done = vm;
    }
}
