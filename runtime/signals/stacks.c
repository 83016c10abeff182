/*
 * Alternate stacks. A sample must not overrun a small fiber, and an overflow can be reported only
 * from another stack. So each thread has one of ours, which the kernel uses whenever the host has
 * set none. It is for our handler alone: the host neither sees it nor runs on it.
 */
#include <sys/auxv.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "base/probe.h"
#include "base/sparse.h"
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

/* What a handler of the host's should find under its frame, or the thread has overflowed. */
#define HANDLER_BYTES ((size_t)16 << 10)

/* We take at most one part in this many of a limit on address space or data. */
#define LIMIT_SHARE 16

/* An entry and a perf event take three mappings, and the kernel allows a process 65,530. */
#define MAX_ENTRIES 4096

static size_t mapped_bytes, entry_count;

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

/*
 * The kernel accepts an alternate stack that its own frame does not fit, and then kills at the
 * first signal. Ours stays in place of such a stack, and the host reads its own back.
 */
static bool is_too_small(const stack_t *stack)
{
    /* The largest frame of a thread that has not asked for AMX, and our handler's first calls. */
    const size_t ordinary = 5120, handler = 512, frame = getauxval(AT_MINSIGSTKSZ);
    return stack->ss_size < (frame && frame < ordinary ? frame : ordinary) + handler;
}

size_t swvi_thread_lend_stack(void)
{
    struct swvi_thread_entry *self = swvi_own_entry;
    stack_t current = kernels_stack();
    if (self)
        self->was_lent_stack = true;
    if (!self || !is_too_small(&current) || SYSTEM(sigaltstack, &self->stack) < 0)
        return current.ss_size;
    self->tiny_stack = current;
    return self->stack.ss_size;
}

/*
 * For a thread that was adopted. Returning from a handler installs the stack that the context
 * holds. A thread's first sample may come before its runtime has looked whether it needs to set up
 * a stack of its own, so that sample is let pass.
 */
void swvi_stack_offer(struct swvi_thread_entry *self, ucontext_t *context, bool at_once)
{
    if (at_once || self->was_signalled) {
        if (!context->uc_stack.ss_size)
            context->uc_stack = self->stack;
        atomic_store_explicit(&self->was_lent_stack, true, memory_order_relaxed);
    }
    self->was_signalled = true;
}

/* False if the thread is running on it. */
bool swvi_stack_take_back(const struct swvi_thread_entry *self)
{
    return kernels_stack().ss_sp != self->stack.ss_sp ||
           SYSTEM(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}) == 0;
}

/* Ours is hidden, so that a host that looks first still sets its own; but not from code on it. */
int swvi_stack_set(swvi_sigaltstack_fn *next, const stack_t *stack, stack_t *old)
{
    struct swvi_thread_entry *self = swvi_thread_self();
    if (!self)
        return next(stack, old);
    /* No signal may come between the host's change and ours. */
    uint64_t mask = swvi_change_mask(SIG_BLOCK, ASYNC_SIGNALS);
    int result = next(stack, old);
    if (result == 0 && old && is_ours(old) && !(old->ss_flags & SS_ONSTACK))
        *old = self->tiny_stack.ss_size ? self->tiny_stack : (stack_t){.ss_flags = SS_DISABLE};
    if (result == 0 && stack)
        swvi_thread_lend_stack();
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

/* Not memcpy: a sanitizer would check it against marks that dead frames have left. */
static UNSANITIZED void copy_frame(uintptr_t to, uintptr_t from, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uintptr_t))
        *(volatile uintptr_t *)(to + done) = *(const uintptr_t *)(from + done);
}

/*
 * Our handler has SA_ONSTACK, so the kernel has put the signal's frame on an alternate stack. But
 * the host's handler is due the interrupted stack, unless it asked for an alternate one and the
 * host has one. Then this copies the frame, which begins at sp, to where the kernel would have put
 * it, and returns the distance. The handler returns through the copy, so the alternate stack is
 * free for the next signal.
 */
intptr_t swvi_stack_move_frame(ucontext_t *context, uintptr_t sp, const struct swvi_action *host)
{
    const stack_t *arrival = &context->uc_stack;
    uintptr_t interrupted = *swvi_context_reg(context, ARCH_SP);
    if (!swvi_stack_holds(arrival, sp) || swvi_stack_holds(arrival, interrupted))
        return 0;
    /* Go asks the kernel for a thread's alternate stack, and takes ours for its own. */
    bool on_ours = is_ours(arrival);
    if ((host->flags & SA_ONSTACK) &&
        (!on_ours || swvi_own_entry->tiny_stack.ss_size || host->is_go))
        return 0;
    uintptr_t top = (uintptr_t)arrival->ss_sp + arrival->ss_size;
    uintptr_t new_top = interrupted - ARCH_RED_ZONE;
    uintptr_t distance = (new_top - top) & -(uintptr_t)ARCH_FRAME_ALIGNMENT;
    if (!is_mapped(sp + distance - (on_ours ? HANDLER_BYTES : 0), new_top))
        return 0;
    copy_frame(sp + distance, sp, (top - sp) & -sizeof(uintptr_t));
    swvi_frame_was_moved((ucontext_t *)((uintptr_t)context + distance), distance);
    return (intptr_t)distance;
}
