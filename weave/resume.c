/* Changing where the native walk ends: sooner, or after a gap that a VM's records can bridge. */
#include <errno.h>
#include <limits.h>

#include "native/apply.h"
#include "weave/weave.h"

int swvi_walk_end(swv_walk *walk, int index, int reason)
{
    struct weave *weave = walk->weave;
    if (!weave || weave->labels || (unsigned)index >= (unsigned)weave->depth ||
        reason < SWV_END_ROOT || reason > SWV_END_UNKNOWN)
        return -EINVAL;
    /* A cut at the old depth is among the unplaced frames, which stay. */
    if (weave->cut == weave->depth)
        weave->cut = index + 1;
    else if (weave->cut > index)
        weave->cut = INT_MAX;
    weave->depth = index + 1;
    weave->header->stack.end = (uint8_t)reason;
    return 0;
}

/* While stacks are being switched, a VM's records may describe frames that are already dead. */
static bool is_lost(int end)
{
    return end >= SWV_END_NO_UNWIND_DATA && end <= SWV_END_CYCLE;
}

/* Out of line, so that the walk that follows does not run on top of its variables. */
static NOINLINE bool move_to_nearest_anchor(struct weave *weave, uint32_t *flags)
{
    struct swvi_cursor *cursor = &weave->cursor;
    uintptr_t last_sp = weave->frames[weave->depth - 1].node.frame.sp;
    swv_anchor nearest = {0};
    unsigned position = 0;
    int saved_errno = errno;
    /* The walk may have gone one false frame further, and so left the stack. */
    cursor->regs.value[ARCH_SP] = last_sp;
    swvi_cursor_find_stack(cursor, weave->depth == 1);
    swvi_cursor_enter_guard(cursor);
    for (const swv_vm *vm; (vm = swvi_vm_next(&position));) {
        swv_anchor anchor = {0};
        swv_walk walk = {.cursor = cursor, .vm = vm, .weave = weave};
        if (vm->desc.resume && vm->desc.resume(&walk, &anchor, vm->desc.user) &&
            anchor.sp > last_sp && (!nearest.sp || anchor.sp < nearest.sp))
            nearest = anchor;
        cursor->memory.vouched = false;
    }
    errno = saved_errno;
    if (!nearest.sp)
        return false;
    struct swvi_regs regs = {.pc = nearest.pc};
    swvi_regs_set(&regs, ARCH_SP, nearest.sp);
    if (nearest.fp)
        swvi_regs_set(&regs, ARCH_FP, nearest.fp);
    *flags = nearest.flags & SWV_FRAME_APPROXIMATE;
    return swvi_apply_regs(cursor, &regs, SWV_TRUST_VM) == SWV_END_NONE;
}

/* The gap stands inward of all that the anchor's frame is running. */
static NOINLINE void mark_gap(struct weave *weave, int index, uint32_t flags)
{
    swv_walk walk = {.cursor = &weave->cursor, .weave = weave};
    struct physical *frame = &weave->frames[index];
    struct node_list inlined = frame->inner;
    swv_vm_frame gap = {
        .name = SWVI_GAP_NAME, .name_length = sizeof SWVI_GAP_NAME - 1, .flags = SWV_FRAME_GAP};
    weave->header->stack.flags |= SWV_STACK_GAP;
    frame->node.frame.flags |= flags;
    frame->inner = (struct node_list){0};
    swvi_weave_emit(&walk, index, &gap, true);
    if (frame->inner.last && inlined.first) {
        frame->inner.last->next = inlined.first;
        frame->inner.last = inlined.last;
    }
}

void swvi_weave_resume(struct weave *weave)
{
    swv_stack *stack = &weave->header->stack;
    uint32_t flags;
    while (is_lost(stack->end) && move_to_nearest_anchor(weave, &flags)) {
        int index = weave->depth;
        uint8_t end = stack->end;
        swvi_weave_physical(weave, true);
        if (weave->depth == index) { /* the anchor's pc follows no call, or there is no room */
            stack->end = end;
            return;
        }
        mark_gap(weave, index, flags);
    }
}
