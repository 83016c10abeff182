/* What a stack shows of the VM in one module. */
#ifndef SWV_PROFILE_LIVE_VM_SIGNS_H
#define SWV_PROFILE_LIVE_VM_SIGNS_H

#include <stackweave/capture.h>

enum swvi_vm_sign {
    VM_SIGN_NONE,
    VM_SIGN_UNREAD, /* it was running, and has said nothing of its frames */
    VM_SIGN_READ
};

static inline bool swvi_is_in_module(const swv_frame *frame, const swv_module *module)
{
    return frame && frame->module && frame->module->id == module->id;
}

/*
 * A VM that is read leaves traces on the frames in its module, or beside them: it names or folds
 * them, they run its functions, or its compiled code calls them.
 *
 * Compiled code lies in no module, and the walk ends there unless the VM describes it. Whose code
 * that is cannot be known, so it counts for any VM that is unread.
 */
static inline enum swvi_vm_sign swvi_vm_sign(const swv_stack *stack, const swv_module *module)
{
    enum swvi_vm_sign sign = VM_SIGN_NONE;
    for (const swv_frame *inner = NULL, *frame; (frame = swv_stack_next(stack, inner));
         inner = frame) {
        bool is_woven = frame->vm || frame->flags & SWV_FRAME_VM_INTERNAL || (inner && inner->vm);
        if ((is_woven && swvi_is_in_module(frame, module)) ||
            (frame->vm && frame->kind == SWV_KIND_JIT && swvi_is_in_module(inner, module)))
            return VM_SIGN_READ;
        if (swvi_is_in_module(frame, module) || (!frame->module && !frame->name && !frame->vm))
            sign = VM_SIGN_UNREAD;
    }
    return sign;
}

#endif
