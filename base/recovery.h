/*
 * Loads that recover from their faults. All of them are in one stretch of assembly. When one
 * faults, the fault handler calls swv_fault_recover, which moves the pc to the failure exit.
 *
 * Such a load costs a few nanoseconds, and is safe even while another thread unmaps the page. But
 * it kills the process unless the fault reaches that handler, so a walk first asks the kernel: for
 * the thread's mask, its alternate stack, and the handlers of two signals.
 *
 * The mask changes often, and is asked for in every walk. The other three answers are kept for a
 * tenth of a second, or until any load faults. While it relies on kept answers, a walk loads only
 * from "familiar" pages, which a load has read before. Garbage leads elsewhere, and so makes the
 * walk ask in full.
 */
#ifndef SWV_BASE_RECOVERY_H
#define SWV_BASE_RECOVERY_H

#include <stdatomic.h>

#include "base/cell.h"
#include "base/valgrind.h"

/*
 * All copies of the core use the first copy's routine and handlers, since the copy that reads need
 * not be the one that takes signals. Copies of different versions meet here: add at the end only.
 */
struct swvi_recovery {
    size_t size;
    bool (*copy)(void *to, uintptr_t from, size_t length); /* false if a load faulted */
    const char *copy_failed;                               /* the exit, which follows all loads */
    /* The handlers that are known to call swv_fault_recover, or 0. */
    _Atomic uintptr_t on_sigsegv, on_sigbus;
    size_t fault_room;   /* the stack that the delivery of one fault takes */
    bool began_filtered; /* a seccomp filter was in place when the first copy was loaded */
    /* Whether memory holds what the cells say. It stops at the first that differs or faults. */
    bool (*compare)(const struct swvi_cell *cells, size_t count);
    _Atomic uint32_t epoch; /* counts up to end the kept answers of all threads */
};

#pragma GCC visibility push(hidden)
extern struct swvi_recovery *swvi_recovery;

/* This copy's routines, in each architecture's recovering_copy.S. */
bool swvi_recovering_copy(void *to, uintptr_t from, size_t length);
bool swvi_recovering_compare(const struct swvi_cell *cells, size_t count);
extern const char swvi_recovering_copy_failed[];
extern bool swvi_routines_are_ours;
#pragma GCC visibility pop

/* As the first copy's two routines. A direct call is much the cheaper. */
static inline bool swvi_load_bytes(void *to, uintptr_t from, size_t length)
{
    return LIKELY(swvi_routines_are_ours) ? swvi_recovering_copy(to, from, length)
                                          : swvi_recovery->copy(to, from, length);
}

static inline bool swvi_compare_cells(const struct swvi_cell *cells, size_t count)
{
    return LIKELY(swvi_routines_are_ours) ? swvi_recovering_compare(cells, count)
                                          : swvi_recovery->compare(cells, count);
}

/*
 * Whether the host or the agent has turned recovery on. It stays off under Valgrind, which reports
 * a faulting load as an error whoever handles the signal. Signal-safe.
 */
static inline bool swvi_recovery_is_on(void)
{
    return atomic_load_explicit(&swvi_recovery->on_sigsegv, memory_order_relaxed) &&
           !swvi_under_valgrind;
}

enum swvi_readiness {
    ANSWER_NOT_ASKED = 0,
    ANSWER_NO,
    ANSWER_KEPT, /* yes, by the mask and by kept answers */
    ANSWER_YES
};

/*
 * Whether a fault in the calling function would now be recovered from. The first makes one system
 * call if answers are kept, and else four. The second follows ANSWER_KEPT, and makes the other
 * three. Signal-safe.
 */
enum swvi_readiness swvi_recovery_ask(void);
enum swvi_readiness swvi_recovery_confirm(void);

/*
 * Ends the kept answers if SIGSEGV has another handler by now. It takes one system call. The
 * sampler does this before each capture, since its host never asked for recovery and may replace
 * that handler in ways that no hook sees. Signal-safe.
 */
void swvi_recovery_recheck(void);

/* Whether the calling thread has a seccomp filter. Signal-safe. */
bool swvi_thread_is_filtered(void);

#endif
