/* The weaver's public calls, in the form that jitreg/calls.h explains. Add at the end only. */
#ifndef SWV_WEAVE_CALLS_H
#define SWV_WEAVE_CALLS_H

#include "native/calls.h"

/* clang-format off */
#define SWVI_WEAVE_CALLS(X) SWVI_WEAVE_QUICK_CALLS(X) SWVI_WEAVE_OTHER_CALLS(X)

/* Signal-safe calls, which the owner makes without its table. New calls go after the others. */
#define SWVI_WEAVE_QUICK_CALLS(X) \
    X(const swv_frame *, stack_next, (const swv_stack *stack, const swv_frame *frame), \
      (stack, frame), NULL) \
    X(int, walk_depth, (const swv_walk *walk), (walk), 0) \
    X(int, walk_end_reason, (const swv_walk *walk), (walk), SWV_END_UNKNOWN) \
    X(const swv_frame *, walk_frame, (const swv_walk *walk, int index), (walk, index), NULL) \
    X(uint32_t, walk_role, (const swv_walk *walk, int index), (walk, index), 0) \
    X(bool, walk_reg, (swv_walk *walk, int index, int reg, uintptr_t *value), \
      (walk, index, reg, value), false) \
    X(uintptr_t, walk_stack_top, (const swv_walk *walk), (walk), 0) \
    X(bool, walk_read, (swv_walk *walk, void *to, uintptr_t from, size_t length), \
      (walk, to, from, length), false) \
    X(bool, walk_read_wild, (swv_walk *walk, void *to, uintptr_t from, size_t length), \
      (walk, to, from, length), false) \
    X(int, walk_emit, (swv_walk *walk, int index, const swv_vm_frame *frame), \
      (walk, index, frame), -ENOSYS) \
    X(int, walk_set_name, (swv_walk *walk, int index, const swv_vm_frame *frame), \
      (walk, index, frame), -ENOSYS) \
    X(void, walk_fold, (swv_walk *walk, int index), (walk, index), ) \
    X(void, walk_mark, (swv_walk *walk, uint32_t stack_flags), (walk, stack_flags), ) \
    X(void, walk_set_activity, (swv_walk *walk, int index, int activity), \
      (walk, index, activity), ) \
    X(int, walk_labels, (swv_walk *walk, const char *text, size_t size), (walk, text, size), \
      -ENOSYS) \
    X(void, walk_vouch, (swv_walk *walk), (walk), ) \
    X(bool, walk_recall, (swv_walk *walk, uintptr_t object, uint64_t detail, swv_vm_frame *frame), \
      (walk, object, detail, frame), false) \
    X(void, walk_remember, (swv_walk *walk, swv_vm_frame *frame), (walk, frame), ) \
    X(bool, walk_is_named, (const swv_walk *walk, const swv_vm_frame *frame), (walk, frame), false)

#define SWVI_WEAVE_OTHER_CALLS(X) \
    X(int, stack_from_pcs, (void *const *pcs, int count, void *buffer, size_t size, \
                            const swv_stack **stack), (pcs, count, buffer, size, stack), \
      swvi_stack_from_pcs(pcs, count, buffer, size, stack)) \
    X(int, walk_end, (swv_walk *walk, int index, int reason), (walk, index, reason), -ENOSYS) \
    X(int, walk_original_pc, (swv_walk *walk, uintptr_t pc), (walk, pc), -ENOSYS) \
    X(uint32_t, walk_role_at, (const swv_walk *walk, uintptr_t address), (walk, address), 0) \
    X(int, walk_repeat, (swv_walk *walk, uintptr_t start, size_t length), (walk, start, length), \
      -ENOSYS) \
    X(void, walk_foresee, (swv_walk *walk, const uintptr_t *objects, size_t count, \
                           uint64_t detail), (walk, objects, count, detail), ) \
    X(bool, walk_is_suspended, (const swv_walk *walk), (walk), false) \
    X(uintptr_t, walk_thread, (const swv_walk *walk, int *id), (walk, id), \
      swvi_walk_thread(NULL, id))
/* clang-format on */

SWVI_WEAVE_CALLS(SWVI_DECLARE_CALL)

int swvi_capture(const void *ucontext, const swv_capture_options *options, void *buffer,
                 size_t buffer_size, const swv_stack **stack, const struct swvi_caller *caller);

#endif
