/*
 * Asking VMs for the labels of their tasks. A VM keeps those labels itself, so nothing here has to
 * know when a task ends, or on which thread it runs.
 */
#include <errno.h>

#include "weave/weave.h"

/* An outer task's labels are looked for this many frames beyond the end of a stack that was cut. */
#define MAX_FURTHER_FRAMES 65536

/* The next stretch of a stack that the capture has cut. */
struct stretch {
    struct weave weave;
    struct header header;
    struct physical frames[];
};

_Static_assert(sizeof(struct stretch) + 32 * sizeof(struct physical) <=
                   sizeof((struct swvi_task_labels *)0)->workspace,
               "a stretch must be worth the calls that it costs");

int swvi_walk_labels(swv_walk *walk, const char *text, size_t size)
{
    struct swvi_task_labels *labels = walk->weave ? walk->weave->labels : NULL;
    if (!labels || size > sizeof labels->unchecked)
        return -EINVAL;
    if (size && !swvi_walk_read(walk, labels->unchecked, (uintptr_t)text, size))
        return -EFAULT;
    if (swvi_labels_count(labels->unchecked, size) < 0)
        return -EINVAL;
    return swvi_labels_add_missing(&labels->found, labels->unchecked, size) ? 0 : -ENOBUFS;
}

static void ask_vms(struct weave *weave, struct swvi_task_labels *labels)
{
    unsigned position = 0;
    int saved_errno = errno;
    weave->labels = labels;
    for (const swv_vm *vm; (vm = swvi_vm_next(&position));)
        if (vm->desc.labels && swvi_weave_may_have_frames(weave, vm))
            vm->desc.labels(&(swv_walk){.cursor = &weave->cursor, .vm = vm, .weave = weave},
                            vm->desc.user);
    weave->labels = NULL;
    errno = saved_errno;
}

/* The cursor is a copy, so the capture's own stays where it was, and alone leaves the guard. */
static void ask_beyond(const struct swvi_cursor *cursor, struct swvi_task_labels *labels)
{
    struct stretch *stretch = (struct stretch *)labels->workspace;
    struct weave *weave = &stretch->weave;
    weave->cursor = *cursor;
    weave->cursor.module = NULL;
    do {
        swvi_weave_begin(weave, &stretch->header,
                         sizeof labels->workspace - offsetof(struct stretch, header));
        swvi_weave_physical(weave, false);
        ask_vms(weave, labels);
    } while (stretch->header.stack.end == SWV_END_DEPTH && weave->depth &&
             weave->cursor.index - cursor->index < MAX_FURTHER_FRAMES);
}

void swvi_weave_labels(struct weave *weave, struct swvi_task_labels *labels)
{
    swvi_cursor_enter_guard(&weave->cursor);
    ask_vms(weave, labels);
    if (weave->header->stack.end == SWV_END_DEPTH && !weave->lacks_cfas)
        ask_beyond(&weave->cursor, labels);
}
