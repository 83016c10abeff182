/* What a walk callback may say: frames to insert, and names and marks for physical ones. */
#include <errno.h>
#include <string.h>

#include "base/utf8.h"
#include "jitreg/cut_text.h"
#include "weave/weave.h"

#define HOST_FLAGS                                                                             \
    (SWV_FRAME_INLINED | SWV_FRAME_APPROXIMATE | SWV_FRAME_TAIL_CALLED | SWV_FRAME_NAME_HINT | \
     SWV_FRAME_SOURCE_FILE)

static struct physical *physical_at(const swv_walk *walk, int index)
{
    return walk->weave && swvi_walk_frame(walk, index) ? &walk->weave->frames[index] : NULL;
}

/*
 * Finds a string's length. It reads small aligned pieces, which never cross a page, because the
 * string may end just before unmapped memory.
 */
static bool measure(struct swvi_memory *memory, uintptr_t text, size_t limit, size_t *length)
{
    char piece[32];
    for (*length = 0; *length < limit;) {
        size_t size = sizeof piece - (text + *length) % sizeof piece;
        if (!swvi_read(memory, piece, text + *length, size))
            return false;
        size_t used = strnlen(piece, size);
        *length += used;
        if (used < size)
            break;
    }
    return true;
}

static int copy_text(struct weave *weave, const char *text, size_t length, size_t limit,
                     bool trusted, const char **copy)
{
    struct swvi_memory *memory = &weave->cursor.memory;
    *copy = NULL;
    if (!text)
        return 0;
    if (!length && trusted)
        length = strnlen(text, limit);
    else if (!length && !measure(memory, (uintptr_t)text, limit, &length))
        return -EFAULT;
    length = length < limit ? length : limit;
    char *bytes = swvi_weave_take(weave, length + 1);
    if (!bytes)
        return -ENOBUFS;
    if (trusted)
        memcpy(bytes, text, length);
    else if (!swvi_read(memory, bytes, (uintptr_t)text, length))
        return -EFAULT;
    bytes[length == limit ? swvi_utf8_whole_length(bytes, length) : length] = 0;
    *copy = bytes;
    return 0;
}

/*
 * Neighbouring frames mostly have the same source, so a copy that equals the previous one is
 * released again.
 */
static int copy_source(struct weave *weave, const swv_vm_frame *given, bool trusted,
                       const char **copy)
{
    char *before = weave->free_end;
    int error =
        copy_text(weave, given->source, given->source_length, SWV_MAX_SOURCE, trusted, copy);
    if (*copy && weave->source && !strcmp(*copy, weave->source)) {
        weave->free_end = before;
        *copy = weave->source;
    }
    if (*copy)
        weave->source = *copy;
    return error;
}

/* Whether a copy is long enough to have lost its text's end. A cut falls between characters. */
static bool may_be_cut(const char *copy, size_t limit)
{
    return copy && strlen(copy) + 3 >= limit;
}

static size_t whole_length(const swv_walk *walk, const char *text, size_t length)
{
    if (text && !length)
        measure(&walk->cursor->memory, (uintptr_t)text, SWVI_LONGEST_TEXT, &length);
    return text ? length : 0;
}

/* A hint may differ from call to call, so it is no part of the function's definition. */
static NOINLINE uint64_t digest_cut_texts(swv_walk *walk, const swv_vm_frame *given)
{
    swv_vm_frame frame = *given;
    frame.name_length =
        frame.flags & SWV_FRAME_NAME_HINT ? 0 : whole_length(walk, frame.name, frame.name_length);
    frame.source_length = whole_length(walk, frame.source, frame.source_length);
    return swvi_digest_cut_texts((struct swvi_digest){.walk = walk, .read = swvi_walk_read},
                                 &frame);
}

/* Changes the frame only if all of the text could be copied. */
static int describe(swv_walk *walk, const swv_vm_frame *given, bool trusted, swv_frame *frame)
{
    struct weave *weave = walk->weave;
    const char *name, *source;
    int error = copy_text(weave, given->name, given->name_length, SWV_MAX_NAME, trusted, &name);
    if (!error)
        error = copy_source(weave, given, trusted, &source);
    if (!error && walk->vm && !weave->vm_name)
        error = copy_text(weave, walk->vm->name, 0, sizeof walk->vm->name, true, &weave->vm_name);
    if (error)
        return error;
    frame->name = name;
    frame->source = source;
    frame->vm = weave->vm_name;
    frame->line = given->line;
    frame->first_line = given->first_line;
    frame->line_end = given->line_end;
    frame->definition = given->definition;
    if (!given->definition && !trusted &&
        (may_be_cut(name, SWV_MAX_NAME) || may_be_cut(source, SWV_MAX_SOURCE)))
        frame->definition = digest_cut_texts(walk, given);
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
    const struct swvi_module *module = start ? swvi_module_permanent(start) : NULL;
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
    *node = (struct node){.frame = {.flags = SWV_FRAME_UNPLACED, .trust = SWV_TRUST_VM}};
    if (owner) {
        const swv_frame *physical = &owner->node.frame;
        node->frame.pc = physical->pc;
        node->frame.sp = physical->sp;
        node->frame.cfa = physical->cfa;
        node->frame.flags = physical->flags & SWV_FRAME_SCANNED;
    }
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

static int accept(const swv_walk *walk, const swv_vm_frame *given, swv_vm_frame *frame)
{
    int error = walk->weave && given ? swvi_copy_sized(frame, sizeof *frame, given) : -EINVAL;
    if (error)
        return error;
    if (frame->flags & ~(uint32_t)HOST_FLAGS)
        return -EOPNOTSUPP;
    if (frame->tier > UINT8_MAX)
        return -ERANGE;
    return frame->kind > SWV_KIND_JIT ? -EINVAL : 0;
}

int swvi_walk_emit(swv_walk *walk, int index, const swv_vm_frame *frame)
{
    swv_vm_frame ours;
    int error = accept(walk, frame, &ours);
    if (!error && index != SWV_WALK_UNPLACED && !physical_at(walk, index))
        error = -EINVAL;
    if (error)
        return error;
    if (ours.kind == SWV_KIND_NATIVE && ours.source)
        ours.kind = SWV_KIND_INTERPRETED;
    return swvi_weave_emit(walk, index, &ours, false);
}

int swvi_walk_set_name(swv_walk *walk, int index, const swv_vm_frame *frame)
{
    swv_vm_frame ours;
    int error = accept(walk, frame, &ours);
    return error ? error : swvi_weave_name(walk, index, &ours, false);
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
