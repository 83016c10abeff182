#include "runtime/crash/altstack.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "base/sparse.h"
#include "base/util.h"
#include "runtime/crash/crash.h"

/* Only the pages that handlers touch cost memory. The host's expect a thread's usual stack. */
#define USUAL_SIZE ((size_t)256 << 10)
#define HOST_SIZE ((size_t)8 << 20)
#define GUARD_SIZE ((size_t)64 << 10)

static SIGNAL_SAFE_TLS struct swvi_altstack *own;
static _Atomic size_t wanted_size = USUAL_SIZE;

static bool is_limited(int resource)
{
    struct rlimit limit = {0};
    SYSTEM(prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur != RLIM_INFINITY;
}

static struct swvi_altstack *create(size_t size)
{
    if (size > USUAL_SIZE && (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA)))
        return NULL;
    char *guard = swvi_map_sparse(GUARD_SIZE + size, GUARD_SIZE);
    if (!guard)
        return NULL;
    char *bottom = guard + GUARD_SIZE;
    if (size > USUAL_SIZE)
        SYSTEM(madvise, bottom, size, MADV_NOHUGEPAGE);
    struct swvi_altstack *stack = (struct swvi_altstack *)(bottom + size) - 1;
    stack->stack = (stack_t){.ss_sp = bottom, .ss_size = size - sizeof *stack};
    return stack;
}

static size_t size_of(const struct swvi_altstack *stack)
{
    return stack->stack.ss_size + sizeof *stack;
}

struct swvi_altstack *swvi_altstack_create(void)
{
    struct swvi_altstack *stack = wanted_size > USUAL_SIZE ? create(wanted_size) : NULL;
    return stack ? stack : create(USUAL_SIZE);
}

void swvi_altstack_destroy(struct swvi_altstack *stack)
{
    SYSTEM(munmap, (char *)stack->stack.ss_sp - GUARD_SIZE, GUARD_SIZE + size_of(stack));
}

void swvi_altstack_adopt(struct swvi_altstack *stack)
{
    stack->outgrown = own;
    own = stack;
}

static stack_t current_stack(void)
{
    stack_t current = {0};
    SYSTEM(sigaltstack, NULL, &current);
    return current;
}

static bool is_ours(stack_t current)
{
    const struct swvi_altstack *stack = own;
    while (stack && stack->stack.ss_sp != current.ss_sp)
        stack = stack->outgrown;
    return stack || current.ss_size == LENT_STACK_BYTES;
}

void swvi_altstack_release(void)
{
    if (is_ours(current_stack()) && SYSTEM(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}) < 0)
        return;
    while (own) {
        struct swvi_altstack *stack = own;
        own = stack->outgrown;
        swvi_altstack_destroy(stack);
    }
}

const stack_t *swvi_altstack_provide(void)
{
    if (!own || size_of(own) < wanted_size) {
        struct swvi_altstack *stack = own ? create(wanted_size) : swvi_altstack_create();
        if (stack)
            swvi_altstack_adopt(stack);
    }
    return own ? &own->stack : NULL;
}

void swvi_altstack_enable(void)
{
    stack_t current = current_stack();
    if (own && current.ss_sp != own->stack.ss_sp &&
        ((current.ss_flags & SS_DISABLE) || is_ours(current)))
        SYSTEM(sigaltstack, &own->stack);
}

void swvi_altstack_expect_host(void)
{
    wanted_size = HOST_SIZE;
    if (own && swvi_altstack_provide())
        swvi_altstack_enable();
}

/* Ours is hidden, so that a host that looks first still sets its own; but not from code on it. */
int swvi_altstack_set(swvi_sigaltstack_fn *next, const stack_t *stack, stack_t *old)
{
    stack_t before = current_stack();
    bool was_ours = is_ours(before), disables = stack && (stack->ss_flags & SS_DISABLE);
    if (next(was_ours && disables ? NULL : stack, old) < 0)
        return -1;
    if (old && was_ours && !(before.ss_flags & SS_ONSTACK))
        *old = (stack_t){.ss_flags = SS_DISABLE};
    if (disables)
        swvi_altstack_enable();
    return 0;
}
