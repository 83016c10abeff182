/* Stacks that the calling thread is not running: a suspended fiber's, and a coroutine's. */
#include <limits.h>

#include "weave/weave.h"
#include ARCH_HEADER(weave, context.h)

/* A fiber's stack may be an array in a running frame, so only the very same sp counts. */
bool swvi_is_suspended(struct swvi_cursor *cursor, const ucontext_t *context,
                       const struct swvi_caller *caller)
{
    if (swvi_context_is_of_signal(context))
        return false;
    uintptr_t sp = *swvi_context_reg(context, ARCH_SP);
    struct swvi_step step;
    int end = SWV_END_NONE;
    swvi_cursor_begin(cursor, NULL, caller);
    cursor->wide = true;
    while (!end && cursor->regs.value[ARCH_SP] != sp && cursor->index < INT_MAX)
        end = swvi_cursor_step(cursor, &step);
    swvi_cursor_end(cursor);
    return end != SWV_END_NONE;
}

bool swvi_walk_is_suspended(const swv_walk *walk)
{
    return walk->weave && walk->weave->is_suspended;
}

void swvi_weave_drop_unplaced(struct weave *weave)
{
    if (weave->unplaced.first)
        weave->header->stack.flags |= SWV_STACK_VM_LOST;
    weave->unplaced = (struct node_list){0};
    if (weave->cut == weave->depth)
        weave->cut = INT_MAX;
}

void swvi_weave_begin_stackless(struct weave *weave)
{
    swvi_clear_physical(&weave->frames[0]); /* a callback's turn begins with a look at it */
    weave->frames[0].node.frame.sp = weave->cursor.regs.value[ARCH_SP];
    weave->header->stack.end = SWV_END_ROOT;
}

void swvi_weave_end_stackless(struct weave *weave)
{
    for (struct node *node = weave->unplaced.first; node; node = node->next)
        node->frame.flags &= ~(uint32_t)SWV_FRAME_UNPLACED;
}
