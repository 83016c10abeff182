/* A capture from end to end: the native walk, each VM's turn, and the final order. */
#include <errno.h>
#include <limits.h>

#include "native/unwinders.h"
#include "weave/vouched.h"
#include "weave/weave.h"
#include ARCH_HEADER(base, keys.h)

#define CAPTURE_FLAGS                                                       \
    (SWV_CAPTURE_NATIVE_ONLY | SWV_CAPTURE_VM_ONLY | SWV_CAPTURE_UNCACHED | \
     SWV_CAPTURE_OUTERMOST | SWV_CAPTURE_OWN_WALK | SWV_CAPTURE_SUSPENDED | SWV_CAPTURE_STACKLESS)

/* Keeps counts within an int. */
#define MAX_BUFFER ((size_t)1 << 36)

static int check_options(const swv_capture_options *options, bool has_context)
{
    uint32_t flags = options->flags;
    bool native = flags & SWV_CAPTURE_NATIVE_ONLY;
    if (flags & ~(uint32_t)CAPTURE_FLAGS || options->reserved)
        return -EOPNOTSUPP;
    if (flags & (native ? SWV_CAPTURE_VM_ONLY : SWV_CAPTURE_OUTERMOST) ||
        flags & (has_context ? SWV_CAPTURE_STACKLESS : SWV_CAPTURE_SUSPENDED) ||
        (flags & SWV_CAPTURE_OWN_WALK && (native || !options->walk)) ||
        (flags & SWV_CAPTURE_STACKLESS ? native || !options->walk == !options->coroutine
                                       : options->coroutine != NULL))
        return -EINVAL;
    switch (options->unwinder) {
    case SWV_UNWINDER_BUILTIN:
        return 0;
    case SWV_UNWINDER_LIBUNWIND:
        return swvi_libunwind_step ? 0 : -ENOSYS;
    case SWV_UNWINDER_BACKTRACE:
        return flags & SWV_CAPTURE_OUTERMOST ? -EINVAL : swvi_glibc_backtrace ? 0 : -ENOSYS;
    default:
        return -EINVAL;
    }
}

static void begin_cursor(struct swvi_cursor *cursor, const swv_capture_options *options,
                         const ucontext_t *context, const struct swvi_caller *caller,
                         const struct swvi_sleeper *sleeper)
{
    if (UNLIKELY(sleeper))
        swvi_cursor_begin_sleeper(cursor, sleeper);
    else
        swvi_cursor_begin(cursor, context, caller);
    cursor->wide = true;
    cursor->scans_left = options->max_scan;
    if (options->unwinder == SWV_UNWINDER_LIBUNWIND)
        cursor->other_unwinder = swvi_libunwind_step;
    cursor->uncached = cursor->other_unwinder || options->flags & SWV_CAPTURE_UNCACHED;
}

/* Walks once to learn the depth, and leaves the cursor where the frames that fit begin. */
static void skip_inner_frames(struct weave *weave, const swv_capture_options *options,
                              const ucontext_t *context, const struct swvi_caller *caller)
{
    struct swvi_cursor *cursor = &weave->cursor;
    struct swvi_step step;
    int fit =
        (int)((size_t)(weave->free_end - (char *)weave->frames) / 2 / sizeof(struct physical));
    while (cursor->index < INT_MAX && swvi_cursor_step(cursor, &step) == SWV_END_NONE)
        continue;
    int skip = cursor->index + 1 - fit;
    swvi_cursor_end(cursor);
    begin_cursor(cursor, options, context, caller, cursor->sleeper);
    while (cursor->index < skip && swvi_cursor_step(cursor, &step) == SWV_END_NONE)
        continue;
    weave->header->stack.skipped = (uint32_t)cursor->index;
}

bool swvi_weave_may_have_frames(const struct weave *weave, const swv_vm *vm)
{
    if (!vm->desc.range_count || weave->header->stack.end != SWV_END_ROOT ||
        weave->header->stack.flags & SWV_STACK_GAP || (vm->desc.layout && weave->cursor.answered))
        return true;
    const swv_walk walk = {.vm = vm, .weave = (struct weave *)weave};
    for (int index = 0; index < weave->depth; index++)
        if (swvi_walk_role(&walk, index))
            return true;
    return false;
}

/*
 * Between two calls, a VM keeps its place in registers that no frame saves. A sleeper has lost
 * those if it was stopped in the VM's own code, and its records alone might show a dead frame.
 */
static NOINLINE bool has_lost_its_place(const swv_walk *walk)
{
    const struct weave *weave = walk->weave;
    for (int index = weave->cursor.sleeper->is_in_call; index < weave->depth; index++) {
        const struct physical *frame = &weave->frames[index];
        if (frame->node.frame.flags & SWV_FRAME_INTERRUPTED && !frame->context &&
            (!frame->node.frame.module || swvi_walk_role(walk, index)))
            return true;
    }
    return false;
}

static void call_host(struct weave *weave, const swv_vm *vm, swv_walk_fn *callback, void *user)
{
    swv_walk walk = {.cursor = &weave->cursor, .vm = vm, .weave = weave};
    if (UNLIKELY(weave->cursor.sleeper) && has_lost_its_place(&walk)) {
        weave->header->stack.flags |= SWV_STACK_VM_LOST;
        return;
    }
    int saved_errno = errno, cut = weave->cut;
    weave->vm_name = weave->source = NULL;
    swvi_recall_begin(&walk, vm ? vm->serial : (uintptr_t)callback);
    int result = callback(&walk, user);
    swvi_recall_end(&walk);
    weave->cursor.memory.vouched = false;
    /*
     * A callback that only passes on swv_walk_emit's -ENOBUFS has not lost frames: the stack is
     * already marked as cut for lack of room.
     */
    if (result < 0 && (result != -ENOBUFS || (weave->cut == cut && cut == INT_MAX)))
        weave->header->stack.flags |= SWV_STACK_VM_LOST;
    errno = saved_errno;
}

struct question {
    const void *coroutine;
    int error; /* 0 once a VM has reported it */
};

static int ask_for_coroutine(swv_walk *walk, void *user)
{
    struct question *question = user;
    const swv_vm_desc *desc = &walk->vm->desc;
    int result = desc->coroutine(walk, (uintptr_t)question->coroutine, desc->user);
    question->error = result == -ENOENT || result == -EBUSY ? result : 0;
    return question->error ? 0 : result;
}

static NOINLINE int report_coroutine(struct weave *weave, const void *coroutine)
{
    struct question question = {coroutine, -ENOENT};
    unsigned position = 0;
    for (const swv_vm *vm; question.error == -ENOENT && (vm = swvi_vm_next(&position));)
        if (vm->desc.coroutine)
            call_host(weave, vm, ask_for_coroutine, &question);
    return question.error;
}

static int call_hosts(struct weave *weave, const swv_capture_options *options)
{
    unsigned position = 0;
    /*
     * The walk may have ended on another stack. Callbacks mostly read the stack of the innermost
     * frame, so that one's bounds are restored.
     */
    weave->cursor.regs.value[ARCH_SP] = weave->frames[0].node.frame.sp;
    swvi_cursor_find_stack(&weave->cursor, true);
    swvi_cursor_enter_guard(&weave->cursor);
    if (!(options->flags & (SWV_CAPTURE_OWN_WALK | SWV_CAPTURE_STACKLESS)))
        for (const swv_vm *vm; (vm = swvi_vm_next(&position));)
            if (vm->desc.walk && swvi_weave_may_have_frames(weave, vm))
                call_host(weave, vm, vm->desc.walk, vm->desc.user);
    if (weave->is_suspended)
        swvi_weave_drop_unplaced(weave);
    if (options->walk)
        call_host(weave, NULL, options->walk, options->user);
    return options->coroutine ? report_coroutine(weave, options->coroutine) : 0;
}

static bool known_to_vm(const swv_frame *frame)
{
    return frame->name || frame->kind != SWV_KIND_NATIVE || !(frame->flags & SWV_FRAME_PHYSICAL);
}

static uint8_t activity_of(const swv_frame *frame)
{
    return frame->kind == SWV_KIND_JIT           ? SWV_ACTIVITY_JIT
           : frame->kind == SWV_KIND_INTERPRETED ? SWV_ACTIVITY_INTERPRETER
                                                 : SWV_ACTIVITY_NATIVE;
}

static uint8_t find_activity(const struct weave *weave)
{
    for (const struct physical *frame = weave->frames; frame < weave->frames + weave->depth;
         frame++) {
        if (frame->activity)
            return frame->activity - 1;
        if (frame->inner.first)
            return activity_of(&frame->inner.first->frame);
        if (known_to_vm(&frame->node.frame))
            return activity_of(&frame->node.frame);
    }
    return SWV_ACTIVITY_NATIVE;
}

/* The woven order so far. It is apart from the stack's header, so that it can stay in registers. */
struct chain {
    struct node **link; /* where the next link goes */
    uint32_t count;
    uint32_t flags; /* of all its frames together */
};

static void link_node(struct chain *chain, struct node *node)
{
    *chain->link = node;
    chain->link = &node->next;
    chain->count++;
    chain->flags |= node->frame.flags;
}

static void link_list(struct chain *chain, struct node_list list)
{
    for (struct node *node = list.first; node; node = node->next)
        link_node(chain, node);
}

static void link_frames(struct weave *weave, uint32_t flags)
{
    swv_stack *stack = &weave->header->stack;
    struct chain chain = {.link = &weave->header->first};
    bool inner = !(flags & SWV_CAPTURE_NATIVE_ONLY), all = !(flags & SWV_CAPTURE_VM_ONLY);
    struct physical *frame = weave->frames;
    struct physical *end = frame + (weave->cut < weave->depth ? weave->cut : weave->depth);
    for (; frame < end; frame++) {
        if (inner)
            link_list(&chain, frame->inner);
        if (all || known_to_vm(&frame->node.frame))
            link_node(&chain, &frame->node);
    }
    if (weave->cut >= weave->depth)
        link_list(&chain, weave->unplaced);
    else if (inner)
        link_list(&chain, end->inner);
    *chain.link = NULL;
    stack->frame_count = chain.count;
    stack->flags &= ~(uint32_t)SWV_STACK_GAP; /* swv_walk_end may have dropped the gap */
    stack->flags |= (chain.flags & SWV_FRAME_SCANNED ? SWV_STACK_SCANNED : 0) |
                    (chain.flags & SWV_FRAME_GAP ? SWV_STACK_GAP : 0) |
                    (chain.flags & SWV_FRAME_UNPLACED ? SWV_STACK_UNPLACED : 0);
    if (weave->cut != INT_MAX)
        stack->end = SWV_END_DEPTH;
}

/* Frames that only the walk has touched are already linked. All beyond a scanned one are marked. */
static void close_native_frames(struct weave *weave)
{
    swv_stack *stack = &weave->header->stack;
    struct node *last = &weave->frames[weave->depth - 1].node;
    weave->header->first = &weave->frames[0].node;
    last->next = NULL;
    stack->frame_count = (uint32_t)weave->depth;
    stack->flags |= last->frame.flags & SWV_FRAME_SCANNED ? SWV_STACK_SCANNED : 0;
}

void swvi_weave_begin(struct weave *weave, void *buffer, size_t size)
{
    weave->header = (struct header *)(((uintptr_t)buffer + 7) & ~(uintptr_t)7);
    *weave->header = (struct header){0};
    weave->frames = (struct physical *)(weave->header + 1);
    weave->free_end =
        (char *)(((uintptr_t)buffer + (size < MAX_BUFFER ? size : MAX_BUFFER)) & ~(uintptr_t)7);
    weave->depth = 0;
    weave->cut = INT_MAX;
    weave->lacks_cfas = weave->has_registered = weave->is_suspended = false;
    weave->unplaced = (struct node_list){0};
    weave->module_count = 0;
    weave->labels = NULL;
    weave->named = NULL;
    weave->vm_name = weave->source = NULL;
}

static int capture(const void *ucontext, const swv_capture_options *options, void *buffer,
                   size_t buffer_size, const swv_stack **stack, const struct swvi_caller *caller,
                   const struct swvi_sample_parts *parts, const struct swvi_sleeper *sleeper)
{
    swv_capture_options ours;
    int error = swvi_copy_sized(&ours, sizeof ours, options);
    if (error || (error = check_options(&ours, ucontext || sleeper)))
        return error;
    if (!buffer || !stack)
        return -EINVAL;
    if (buffer_size < SWV_CAPTURE_BYTES(1))
        return -ENOBUFS;

    struct weave weave;
    bool woven = !(ours.flags & SWV_CAPTURE_NATIVE_ONLY);
    bool stackless = ours.flags & SWV_CAPTURE_STACKLESS;
    uint32_t keys = ucontext || sleeper ? swvi_open_keys() : 0;
    swvi_weave_begin(&weave, buffer, buffer_size);
    weave.named = parts->named;
    /* A sample has no caller, and is always of a stack in use. */
    weave.is_suspended =
        ours.flags & (SWV_CAPTURE_SUSPENDED | SWV_CAPTURE_STACKLESS) ||
        (woven && ucontext && caller && swvi_is_suspended(&weave.cursor, ucontext, caller));
    begin_cursor(&weave.cursor, &ours, ucontext, caller, sleeper);
    if (ours.flags & SWV_CAPTURE_OUTERMOST)
        skip_inner_frames(&weave, &ours, ucontext, caller);
    struct swvi_vouched vouched = {ours.readable, ours.user, (uintptr_t)__builtin_frame_address(0),
                                   &weave.cursor.memory};
    weave.cursor.memory.readable = ours.readable ? swvi_is_vouched : NULL;
    weave.cursor.memory.user = &vouched;
    if (stackless)
        swvi_weave_begin_stackless(&weave);
    else if (ours.unwinder == SWV_UNWINDER_BACKTRACE)
        swvi_weave_pcs(&weave, swvi_glibc_backtrace);
    else
        swvi_weave_physical(&weave, woven);
    /* A VM's anchors are on the stack that it is running. */
    if (woven && weave.depth && weave.header->stack.end != SWV_END_ROOT && !weave.is_suspended)
        swvi_weave_resume(&weave);
    if (parts->labels && weave.depth)
        swvi_weave_labels(&weave, parts->labels);
    if (woven && (weave.depth || stackless))
        error = call_hosts(&weave, &ours);
    if (stackless)
        swvi_weave_end_stackless(&weave);
    swvi_cursor_end(&weave.cursor);
    swvi_restore_keys(keys);
    if (error)
        return error;

    if (!woven && !parts->labels && !weave.has_registered && weave.depth) {
        close_native_frames(&weave);
    } else {
        weave.header->stack.activity = find_activity(&weave);
        link_frames(&weave, ours.flags);
    }
    if (sleeper && !sleeper->context)
        weave.header->stack.flags |= SWV_STACK_WAITING;
    *stack = &weave.header->stack;
    return (int)(*stack)->frame_count;
}

int swvi_capture(const void *ucontext, const swv_capture_options *options, void *buffer,
                 size_t buffer_size, const swv_stack **stack, const struct swvi_caller *caller)
{
    static const struct swvi_sample_parts none;
    return capture(ucontext, options, buffer, buffer_size, stack, caller, &none, NULL);
}

int swvi_capture_sample(const void *ucontext, const swv_capture_options *options, void *buffer,
                        size_t buffer_size, const swv_stack **stack,
                        const struct swvi_sample_parts *parts)
{
    if (!ucontext)
        return -EINVAL;
    return capture(ucontext, options, buffer, buffer_size, stack, NULL, parts, NULL);
}

int swvi_capture_sleeper(const struct swvi_sleeper *sleeper, const swv_capture_options *options,
                         void *buffer, size_t buffer_size, const swv_stack **stack,
                         const struct swvi_sample_parts *parts)
{
    return capture(NULL, options, buffer, buffer_size, stack, NULL, parts, sleeper);
}

const swv_frame *swvi_stack_next(const swv_stack *stack, const swv_frame *frame)
{
    const void *from = frame ? (const void *)frame : stack;
    const struct node *next = from ? ((struct node *const *)from)[-1] : NULL;
    return next ? &next->frame : NULL;
}
