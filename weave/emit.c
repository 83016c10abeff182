/* What a walk callback may say: frames to insert, and names and marks for physical ones. */
#include <errno.h>

#include "weave/text.h"

#define HOST_FLAGS                                                                             \
    (SWV_FRAME_INLINED | SWV_FRAME_APPROXIMATE | SWV_FRAME_TAIL_CALLED | SWV_FRAME_NAME_HINT | \
     SWV_FRAME_SOURCE_FILE)

static struct physical *physical_at(const swv_walk *walk, int index)
{
    struct weave *weave = walk->weave;
    return LIKELY(weave) && LIKELY((unsigned)index < (unsigned)weave->depth) ? &weave->frames[index]
                                                                             : NULL;
}

/* Whether the texts are those that swv_walk_recall or swv_walk_remember has put in the buffer. */
static ALWAYS_INLINE bool are_copies(const swv_walk *walk, const swv_vm_frame *given)
{
    const struct weave *weave = walk->weave;
    const char *const *names = weave->recall.names;
    return walk->scope && !given->name_length && !given->source_length &&
           (!given->name || given->name == names[0] || given->name == names[1]) &&
           (!given->source || given->source == weave->source);
}

/* Changes the frame only if all of the text could be copied. */
static ALWAYS_INLINE int describe(swv_walk *walk, const swv_vm_frame *given, bool trusted,
                                  swv_frame *frame)
{
    struct weave *weave = walk->weave;
    struct swvi_texts texts = {given->name, given->source, given->definition};
    int error = 0;
    if (UNLIKELY(!are_copies(walk, given)))
        error = swvi_texts_copy(walk, given, trusted, &texts);
    if (!error && UNLIKELY(!weave->vm_name) && walk->vm)
        error = swvi_text_copy_own(weave, walk->vm->name, &weave->vm_name);
    if (error)
        return error;
    frame->name = texts.name;
    frame->source = texts.source;
    frame->vm = weave->vm_name;
    frame->line = given->line;
    frame->first_line = given->first_line;
    frame->line_end = given->line_end;
    frame->definition = texts.definition;
    frame->instance = given->instance;
    frame->evidence = given->evidence;
    frame->flags |= given->flags;
    frame->kind = (uint8_t)given->kind;
    frame->tier = (uint8_t)given->tier;
    return 0;
}

static int cut_if_full(struct weave *weave, int index, int error)
{
    if (error == -ENOBUFS && index < weave->cut)
        weave->cut = index;
    return error;
}

/*
 * A C function without a physical frame can still be named by its address, provided that its module
 * is never unloaded.
 */
static void place_function(swv_frame *frame, uintptr_t start)
{
    const struct swvi_module *module = UNLIKELY(start) ? swvi_module_permanent(start) : NULL;
    frame->function_start = start;
    frame->module = module ? &module->info : NULL;
}

int swvi_weave_emit(swv_walk *walk, int index, const swv_vm_frame *frame, bool trusted)
{
    struct weave *weave = walk->weave;
    struct physical *owner = weave->lacks_cfas ? NULL : physical_at(walk, index);
    struct node_list *list = owner ? &owner->inner : &weave->unplaced;
    int position = owner ? index : weave->depth;
    /* Once a frame has not fitted, no later one is added: the stack would have an unmarked gap. */
    struct node *node = position < weave->cut ? swvi_weave_take(weave, sizeof *node) : NULL;
    if (!node)
        return cut_if_full(weave, position, -ENOBUFS);
    /* Field by field, since clearing the whole node would take longer than all the rest. */
    static const swv_frame nowhere;
    const swv_frame *physical = owner ? &owner->node.frame : &nowhere;
    node->next = NULL;
    node->frame.pc = physical->pc;
    node->frame.sp = physical->sp;
    node->frame.cfa = physical->cfa;
    node->frame.flags = owner ? physical->flags & SWV_FRAME_SCANNED : SWV_FRAME_UNPLACED;
    node->frame.trust = SWV_TRUST_VM;
    node->frame.reserved = 0;
    int error = describe(walk, frame, trusted, &node->frame);
    if (error)
        return cut_if_full(weave, position, error);
    place_function(&node->frame, frame->function_start);
    *(list->last ? &list->last->next : &list->first) = node;
    list->last = node;
    return 0;
}

int swvi_weave_name(swv_walk *walk, int index, const swv_vm_frame *frame, bool trusted)
{
    struct physical *physical = physical_at(walk, index);
    if (!physical || frame->flags & SWV_FRAME_INLINED)
        return -EINVAL;
    return cut_if_full(walk->weave, index, describe(walk, frame, trusted, &physical->node.frame));
}

/* A frame of this release's size is used where it is. */
static ALWAYS_INLINE int accept(const swv_walk *walk, const swv_vm_frame **frame,
                                swv_vm_frame *copy)
{
    if (!walk->weave || !*frame)
        return -EINVAL;
    if (UNLIKELY((*frame)->size != sizeof *copy)) {
        int error = swvi_copy_sized(copy, sizeof *copy, *frame);
        if (error)
            return error;
        *frame = copy;
    }
    if ((*frame)->flags & ~(uint32_t)HOST_FLAGS)
        return -EOPNOTSUPP;
    if ((*frame)->tier > UINT8_MAX)
        return -ERANGE;
    return (*frame)->kind > SWV_KIND_JIT ? -EINVAL : 0;
}

__attribute__((flatten)) int swvi_walk_emit(swv_walk *walk, int index, const swv_vm_frame *frame)
{
    swv_vm_frame copy;
    int error = accept(walk, &frame, &copy);
    if (!error && index != SWV_WALK_UNPLACED && !physical_at(walk, index))
        error = -EINVAL;
    if (error)
        return error;
    if (frame->kind == SWV_KIND_NATIVE && frame->source) {
        if (frame != &copy)
            copy = *frame;
        copy.kind = SWV_KIND_INTERPRETED;
        frame = &copy;
    }
    return swvi_weave_emit(walk, index, frame, false);
}

int swvi_walk_set_name(swv_walk *walk, int index, const swv_vm_frame *frame)
{
    swv_vm_frame copy;
    int error = accept(walk, &frame, &copy);
    return error ? error : swvi_weave_name(walk, index, frame, false);
}

void swvi_walk_fold(swv_walk *walk, int index)
{
    struct physical *physical = physical_at(walk, index);
    if (physical)
        physical->node.frame.flags |= SWV_FRAME_VM_INTERNAL;
}

void swvi_walk_mark(swv_walk *walk, uint32_t stack_flags)
{
    if (walk->weave)
        walk->weave->header->stack.flags |=
            stack_flags & (SWV_STACK_VM_TRIMMED | SWV_STACK_VM_LOST);
}

void swvi_walk_set_activity(swv_walk *walk, int index, int activity)
{
    struct physical *physical = physical_at(walk, index);
    if (physical && activity >= 0 && activity <= SWV_ACTIVITY_COMPILER)
        physical->activity = (uint8_t)(activity + 1);
}
