/*
 * Alternate stacks. A sample must not overrun a small fiber, and an overflow can be reported only
 * from another stack. So each thread has one of ours, which the host neither sees nor runs on.
 *
 * The kernel has ours even if the host sets its own. Without us, the host's is written only when a
 * handler with SA_ONSTACK runs, so a host may share it between threads, free it, or keep data in
 * it. The frame of a signal for such a handler is moved there.
 */
#include <errno.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "base/probe.h"
#include "base/sparse.h"
#include "base/valgrind.h"
#include "runtime/signals/owner.h"
#include "runtime/signals/work_stack.h"

/* clang-format off */
#include ARCH_HEADER(runtime/signals, frame.h)
/* clang-format on */

/*
 * Only the pages that are touched cost memory. The larger size is for a handler that the host sets
 * past the hooks. The smaller is for where address space is limited, and still holds Go's handler.
 */
#define STACK_BYTES ((size_t)256 << 10)
#define SMALL_STACK_BYTES ((size_t)48 << 10)
#define GUARD_BYTES ((size_t)64 << 10)

/* What a capture needs of it, with a fault on top. */
#define WORK_BYTES ((size_t)24 << 10)

/* Ample for a handler of the host's, or for a second signal's frame. */
#define HANDLER_BYTES ((size_t)16 << 10)

/* What our handler takes under a signal's frame, before and after the host's. */
#define ENTRY_BYTES 1024

/* SS_AUTODISARM, which glibc does not define. */
#define AUTODISARM INT32_MIN

/* We take at most one part in this many of a limit on address space or data. */
#define LIMIT_SHARE 16

/* An entry and a perf event take three mappings, and the kernel allows a process 65,530. */
#define MAX_ENTRIES 4096

static size_t mapped_bytes, entry_count;

/* The alternate stack that the host has set and ours has displaced; or one of size 0. */
static SIGNAL_SAFE_TLS stack_t hosts_stack;

static rlim_t memory_limit(void)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY}, data = space;
    SYSTEM(prlimit64, 0, RLIMIT_AS, NULL, &space);
    SYSTEM(prlimit64, 0, RLIMIT_DATA, NULL, &data);
    return space.rlim_cur < data.rlim_cur ? space.rlim_cur : data.rlim_cur;
}

static size_t whole_pages(size_t size)
{
    size_t page = getauxval(AT_PAGESZ);
    return (size + page - 1) & -page;
}

void *swvi_threads_map(size_t size, size_t guard)
{
    /* However low the limit, a thread or two can be served. */
    size_t total = mapped_bytes + whole_pages(size);
    if (total > ((size_t)1 << 20) && total > memory_limit() / LIMIT_SHARE)
        return NULL;
    void *memory = swvi_map_sparse(size, guard);
    if (memory)
        mapped_bytes = total;
    return memory;
}

void swvi_threads_unmap(void *memory, size_t size)
{
    SYSTEM(munmap, memory, size);
    mapped_bytes -= whole_pages(size);
}

/* Returns the entry at the top of a new stack, or NULL. */
struct swvi_thread_entry *swvi_stack_create(void)
{
    bool limited = memory_limit() != RLIM_INFINITY;
    size_t size = limited ? SMALL_STACK_BYTES : STACK_BYTES;
    size_t guard = limited ? whole_pages(1) : GUARD_BYTES;
    char *memory = entry_count < MAX_ENTRIES ? swvi_threads_map(guard + size, guard) : NULL;
    if (!memory)
        return NULL;
    entry_count++;
    struct swvi_thread_entry *entry = (struct swvi_thread_entry *)(memory + guard + size) - 1;
    entry->stack = (stack_t){.ss_sp = memory + guard, .ss_size = size - sizeof *entry};
    return entry;
}

static stack_t kernels_stack(void)
{
    stack_t stack = {.ss_flags = SS_DISABLE};
    SYSTEM(sigaltstack, NULL, &stack);
    return stack;
}

static bool is_ours(const stack_t *stack)
{
    return swvi_own_entry && stack->ss_sp == swvi_own_entry->stack.ss_sp;
}

/* The kernel has the host's stack while a handler runs there, and after a jump out of one. */
static bool is_hosts(const stack_t *stack)
{
    return hosts_stack.ss_size && stack->ss_sp == hosts_stack.ss_sp;
}

/* The kernel accepts an alternate stack that its own frame does not fit, and then kills. */
static bool is_too_small(const stack_t *stack)
{
    /* The largest frame of a thread that has not asked for AMX. */
    const size_t ordinary = 5120, frame = getauxval(AT_MINSIGSTKSZ);
    return stack->ss_size < (frame && frame < ordinary ? frame : ordinary) + ENTRY_BYTES;
}

/*
 * Whoever has set a stack past the hooks may also read it back past them, so such a stack stays.
 * So does one that the kernel is to disarm and arm again, since we see no handler return. Valgrind
 * puts no sample on an alternate stack.
 */
static size_t lend_stack(struct swvi_thread_entry *self, bool was_just_set)
{
    stack_t current = kernels_stack();
    self->was_lent_stack = true;
    if (is_ours(&current))
        return current.ss_size;
    if (!was_just_set && is_hosts(&current))
        return SYSTEM(sigaltstack, &self->stack) < 0 ? current.ss_size : self->stack.ss_size;
    hosts_stack.ss_size = 0;
    bool displaces = was_just_set && !(current.ss_flags & AUTODISARM) && !swvi_under_valgrind;
    if (!(displaces || is_too_small(&current)) || SYSTEM(sigaltstack, &self->stack) < 0)
        return current.ss_size;
    hosts_stack = current;
    return self->stack.ss_size;
}

size_t swvi_thread_lend_stack(void)
{
    return swvi_own_entry ? lend_stack(swvi_own_entry, false) : kernels_stack().ss_size;
}

/*
 * For a thread that was adopted. Returning from a handler installs the stack that the context
 * holds. A thread's first sample may come before its runtime has looked whether it needs to set up
 * a stack of its own, so that sample is let pass.
 */
void swvi_stack_offer(struct swvi_thread_entry *self, ucontext_t *context, bool at_once)
{
    if (at_once || self->was_signalled) {
        if (!context->uc_stack.ss_size) {
            context->uc_stack = self->stack;
            hosts_stack.ss_size = 0;
        }
        atomic_store_explicit(&self->was_lent_stack, true, memory_order_relaxed);
    }
    self->was_signalled = true;
}

static bool is_another_threads(const struct swvi_thread_entry *self, const stack_t *stack)
{
    if (stack->ss_size != self->stack.ss_size || is_ours(stack))
        return false;
    const struct swvi_thread_entry *entry = swvi_thread_entries;
    while (entry && entry->stack.ss_sp != stack->ss_sp)
        entry = entry->next;
    return entry != NULL;
}

static void install(void *stack)
{
    SYSTEM(sigaltstack, stack);
}

/*
 * From a signal of ours: puts our stack back if a handler of the host's has left the kernel with
 * another, by a jump or by returning on another thread. The kernel changes no alternate stack while
 * the thread is on it, so the call is made from ours.
 */
void swvi_stack_reclaim(struct swvi_thread_entry *self, ucontext_t *context)
{
    if (is_hosts(&context->uc_stack)
            ? swvi_stack_holds(&hosts_stack, *swvi_context_reg(context, ARCH_SP))
            : !is_another_threads(self, &context->uc_stack))
        return;
    swvi_call_on_stack(&self->stack, install, self);
    context->uc_stack = self->stack;
}

/* False if the thread is running on it. */
bool swvi_stack_take_back(const struct swvi_thread_entry *self)
{
    return kernels_stack().ss_sp != self->stack.ss_sp ||
           SYSTEM(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}) == 0;
}

/* Ours is hidden, so that a host that looks first still sets its own; but not from code on it. */
static void show_hosts_stack(stack_t *kernels, bool runs_on_hosts)
{
    bool was_taken_back = !swvi_own_entry && !kernels->ss_size;
    if (!is_hosts(kernels) && !was_taken_back &&
        (!is_ours(kernels) || (kernels->ss_flags & SS_ONSTACK)))
        return;
    *kernels = hosts_stack.ss_size ? hosts_stack : (stack_t){.ss_flags = SS_DISABLE};
    kernels->ss_flags |= runs_on_hosts ? SS_ONSTACK : 0;
}

int swvi_stack_set(swvi_sigaltstack_fn *next, const stack_t *stack, stack_t *old)
{
    struct swvi_thread_entry *self = swvi_thread_self();
    if (!self && !hosts_stack.ss_size)
        return next(stack, old);
    bool runs_on_hosts = swvi_stack_holds(&hosts_stack, (uintptr_t)__builtin_frame_address(0));
    if (stack && runs_on_hosts) {
        errno = EPERM;
        return -1;
    }
    /* No signal may come between the host's change and ours. */
    uint64_t mask = swvi_change_mask(SIG_BLOCK, ASYNC_SIGNALS);
    int result = next(stack, old);
    if (result == 0 && old)
        show_hosts_stack(old, runs_on_hosts);
    if (result == 0 && stack && !self)
        hosts_stack.ss_size = 0;
    else if (result == 0 && stack && swvi_signals_in_own_process())
        lend_stack(self, true);
    swvi_set_mask(mask);
    return result;
}

void swvi_call_on_our_stack(struct swvi_thread_entry *self, void (*function)(void *),
                            void *argument)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    if (!swvi_stack_holds(&self->stack, sp))
        swvi_call_on_work_stack(self->stack.ss_sp, self->stack.ss_size, function, argument);
    else if (sp - (uintptr_t)self->stack.ss_sp >= WORK_BYTES)
        function(argument);
}

static bool is_mapped(uintptr_t low, uintptr_t high)
{
    for (uintptr_t page = (high - 1) & -PROBE_UNIT; page + PROBE_UNIT > low; page -= PROBE_UNIT)
        if (!swvi_probe(page))
            return false;
    return true;
}

/*
 * Not memmove: a sanitizer would check it against marks that dead frames have left. The copy starts
 * at the end, since a frame may move a little way up the host's stack.
 */
static UNSANITIZED void copy_frame(uintptr_t to, uintptr_t from, size_t size)
{
    for (size_t left = size; left; left -= sizeof(uintptr_t))
        ((volatile uintptr_t *)(to + left))[-1] = ((const uintptr_t *)(from + left))[-1];
}

static uintptr_t top_of(const stack_t *stack)
{
    return (uintptr_t)stack->ss_sp + stack->ss_size;
}

/*
 * Whether the kernel must know that a handler is on the host's stack. A fortified longjmp asks it
 * before a jump to a lower address, and Go asks when a handler passes a signal on to Go's. But the
 * frames of further signals then go on that stack too, even that of an abort, which needs none
 * without us. So the kernel is not told of a small stack from which a jump back leads upwards.
 */
static bool kernel_must_know(uintptr_t frame, uintptr_t interrupted)
{
    return !swvi_signals.keeps_still &&
           (frame > interrupted || frame - (uintptr_t)hosts_stack.ss_sp >= HANDLER_BYTES);
}

/* After an overflow, a handler that cannot run must not keep us from reporting it. */
static size_t room_under_frame(const siginfo_t *info, uintptr_t interrupted)
{
    bool may_be_overflow = info->si_signo == SIGSEGV && info->si_code > 0 &&
                           interrupted - (uintptr_t)info->si_addr < HANDLER_BYTES;
    return may_be_overflow ? HANDLER_BYTES : ENTRY_BYTES;
}

/*
 * Our handler has SA_ONSTACK, so the kernel has put the signal's frame on an alternate stack. But
 * the host's handler is due the interrupted stack, or the host's alternate one. This copies the
 * frame, which begins at sp, to where the kernel would have put it, and returns the distance. The
 * handler returns through the copy, so our stack is free for the next signal. A frame that does not
 * fit stays where it is.
 */
intptr_t swvi_stack_move_frame(const siginfo_t *info, ucontext_t *context, uintptr_t sp,
                               const struct swvi_action *host)
{
    stack_t *arrival = &context->uc_stack;
    uintptr_t interrupted = *swvi_context_reg(context, ARCH_SP), top = top_of(arrival);
    bool was_on_hosts = swvi_stack_holds(&hosts_stack, interrupted);
    bool on_ours = is_ours(arrival), on_hosts = is_hosts(arrival) && swvi_own_entry;
    if (!swvi_stack_holds(arrival, sp) || swvi_stack_holds(arrival, interrupted) ||
        (on_hosts && was_on_hosts))
        return 0;
    /* Go asks the kernel for a thread's alternate stack, and takes ours for its own. */
    if ((host->flags & SA_ONSTACK) && (!(on_ours || on_hosts) || host->is_go))
        return 0;
    bool enters_hosts = (host->flags & SA_ONSTACK) && hosts_stack.ss_size && !was_on_hosts;
    uintptr_t new_top = enters_hosts ? top_of(&hosts_stack) : interrupted - ARCH_RED_ZONE;
    uintptr_t distance = (new_top - top) & -(uintptr_t)ARCH_FRAME_ALIGNMENT;
    uintptr_t low =
        sp + distance - (enters_hosts ? ENTRY_BYTES : room_under_frame(info, interrupted));
    if (((enters_hosts || was_on_hosts) && !swvi_stack_holds(&hosts_stack, low)) ||
        !is_mapped(low, new_top))
        return 0;
    /*
     * The handler's return installs the stack in its context, unless that is invalid, as one of
     * size 0 is. A handler that switches fibers may return on another thread, which must not get
     * this thread's stack.
     */
    if (on_hosts || (enters_hosts && kernel_must_know(sp + distance, interrupted)))
        *arrival = swvi_own_entry->stack;
    else if (on_ours)
        *arrival = (stack_t){0};
    copy_frame(sp + distance, sp, (top - sp) & -sizeof(uintptr_t));
    swvi_frame_was_moved((ucontext_t *)((uintptr_t)context + distance), distance);
    return (intptr_t)distance;
}

const stack_t *swvi_stack_during_handler(const ucontext_t *context)
{
    bool was_moved =
        is_ours(&context->uc_stack) && swvi_stack_holds(&hosts_stack, (uintptr_t)context);
    return was_moved ? &hosts_stack : &context->uc_stack;
}

/*
 * Tells the kernel of the host's stack, if the frame at sp was moved there for that. A return from
 * a frame that lies on the alternate stack would not put ours back, so the kernel gets only the
 * part under the frame; unless that part could not take a signal after a jump out of the handler.
 */
void swvi_stack_enter(const ucontext_t *context, uintptr_t sp)
{
    if (swvi_stack_during_handler(context) != &hosts_stack)
        return;
    stack_t under = hosts_stack;
    under.ss_size = ((sp - 1) & -(uintptr_t)16) - (uintptr_t)under.ss_sp;
    if (under.ss_size < top_of(&hosts_stack) - sp + ENTRY_BYTES || SYSTEM(sigaltstack, &under) < 0)
        SYSTEM(sigaltstack, &hosts_stack);
}
