/* The walk's public calls, in the form that jitreg/calls.h explains. Add at the end only. */
#ifndef SWV_NATIVE_CALLS_H
#define SWV_NATIVE_CALLS_H

#include "base/arch.h"
#include "jitreg/calls.h"

/* clang-format off */
#define SWVI_NATIVE_CALLS(X) \
    X(int, thread_attach, (void), (), -ENOSYS) \
    X(int, counters_get, (swv_counters *counters), (counters), -ENOSYS) \
    X(int, unwinder_load, (int unwinder), (unwinder), -ENOSYS) \
    X(int, function_range, (uintptr_t address, uintptr_t *start, size_t *length), \
      (address, start, length), -ENOSYS) \
    X(int, function_cold_range, (uintptr_t address, uintptr_t *start, size_t *length), \
      (address, start, length), -ENOSYS) \
    X(int, decoder_load, (void), (), -ENOSYS) \
    X(int, walk_derive, (swv_walk *walk, uint32_t flags, swv_layout_row *row), (walk, flags, row), \
      -ENOSYS) \
    X(int, modules_index, (void), (), -ENOSYS)
/* clang-format on */

SWVI_NATIVE_CALLS(SWVI_DECLARE_CALL)

/* The registers of the caller of a public function, as its entry stub stores them. */
struct swvi_caller {
    uintptr_t pc, sp;
    uintptr_t callee_saved[ARCH_CALLEE_SAVED_COUNT]; /* in the order of ARCH_CALLEE_SAVED */
};

int swvi_backtrace(void **pcs, int max, const struct swvi_caller *caller);
int swvi_unwind(const void *ucontext, swv_native_frame *frames, int max,
                const struct swvi_caller *caller);

#endif
