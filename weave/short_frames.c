#include "weave/short_frames.h"

#include <string.h>

#include "weave/links.h"

static struct swvi_weave_table theirs;

static swv_vm_frame shorten(const swv_vm_frame *frame)
{
    const size_t size = offsetof(swv_vm_frame, definition);
    swv_vm_frame shorter = {0};
    if (frame)
        memcpy(&shorter, frame, frame->size < size ? frame->size : size);
    /* Without its end, the first line of a span would pass for the line that is running. */
    if (frame && frame->size >= sizeof *frame && frame->line_end)
        shorter.flags |= SWV_FRAME_APPROXIMATE;
    shorter.size = shorter.size < size ? shorter.size : size;
    return shorter;
}

static int emit(swv_walk *walk, int index, const swv_vm_frame *frame)
{
    swv_vm_frame shorter = shorten(frame);
    return theirs.walk_emit(walk, index, &shorter);
}

static int set_name(swv_walk *walk, int index, const swv_vm_frame *frame)
{
    swv_vm_frame shorter = shorten(frame);
    return theirs.walk_set_name(walk, index, &shorter);
}

/* Links whole copies of the stack's frames in their place, as many as there are nodes for. */
static void lengthen(struct header *header, struct node *nodes, size_t room)
{
    struct node **link = &header->first;
    uint32_t count = 0;
    for (; *link && count < room; link = &nodes[count++].next) {
        nodes[count] = (struct node){.next = (*link)->next};
        memcpy(&nodes[count].frame, &(*link)->frame, offsetof(swv_frame, reserved));
        *link = &nodes[count];
    }
    if (*link)
        header->stack.end = SWV_END_DEPTH;
    *link = NULL;
    header->stack.frame_count = count;
}

/* The last third of the buffer is kept for the copies. */
static int capture(const void *ucontext, const swv_capture_options *options, void *buffer,
                   size_t size, const swv_stack **stack, const struct swvi_caller *caller)
{
    size_t lent = size - size / 3, least = SWV_CAPTURE_BYTES(1);
    if (lent < least)
        lent = size < least ? size : least;
    swv_capture_options shorter;
    if (options && options->size == sizeof shorter) {
        /* The owner cannot take the host's word for memory, and checks every read instead. */
        shorter = *options;
        shorter.readable = NULL;
        options = &shorter;
    }
    int count = theirs.capture(ucontext, options, buffer, lent, stack, caller);
    if (count < 0)
        return count;
    uintptr_t start = ((uintptr_t)buffer + lent + 7) & ~(uintptr_t)7,
              end = (uintptr_t)buffer + size;
    struct header *header = (struct header *)((uintptr_t)*stack - offsetof(struct header, stack));
    lengthen(header, (struct node *)start, start < end ? (end - start) / sizeof(struct node) : 0);
    return (int)header->stack.frame_count;
}

void swvi_translate_short_frames(struct swvi_weave_table *owners)
{
    theirs = *owners;
    owners->capture = capture;
    owners->walk_emit = emit;
    owners->walk_set_name = set_name;
}
