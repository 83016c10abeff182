#include "runtime/signals/work_stack.h"

#include "base/recovery.h"
#include "base/valgrind.h"
#include "runtime/signals/owner.h"

#define RECOVERED_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS))

struct work {
    stack_t stack; /* the work stack; once that is in use, the alternate stack that it replaced */
    void (*function)(void *);
    void *argument;
};

/* The kernel changes no alternate stack while the thread is on it, so this runs after the move. */
static void begin_work(void *argument)
{
    struct work *work = argument;
    stack_t stack = work->stack;
    SYSTEM(sigaltstack, &stack, &work->stack);
    work->function(work->argument);
}

static void *top_of(const stack_t *stack)
{
    return (void *)(((uintptr_t)stack->ss_sp + stack->ss_size) & -(uintptr_t)16);
}

/*
 * Valgrind takes a move to a stack that it does not know for a huge frame, or warns of it. A move
 * back to an alternate stack makes it misjudge the host's next frame, so the work stays on such a
 * stack if it fits.
 */
static NOINLINE void work_under_valgrind(struct work *work)
{
    stack_t current = {0};
    SYSTEM(sigaltstack, NULL, &current);
    uintptr_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)current.ss_sp;
    if ((current.ss_flags & SS_ONSTACK) && room >= work->stack.ss_size) {
        work->function(work->argument);
        return;
    }
    void *top = top_of(&work->stack);
    uintptr_t id = swvi_valgrind(VALGRIND_ADD_STACK, (uintptr_t)work->stack.ss_sp, (uintptr_t)top);
    swvi_call_on_stack(work, begin_work, top);
    swvi_valgrind(VALGRIND_REMOVE_STACK, id, 0);
}

void swvi_call_on_work_stack(void *stack, size_t size, void (*function)(void *), void *argument)
{
    struct work work = {{.ss_sp = stack, .ss_size = size}, function, argument};
    if (swvi_under_valgrind)
        work_under_valgrind(&work);
    else
        swvi_call_on_stack(&work, begin_work, top_of(&work.stack));
    if (work.stack.ss_sp != stack)
        SYSTEM(sigaltstack, &work.stack);
}

/* The signals that the thread blocks and we have opened, and what was sent meanwhile. */
struct opening {
    uint64_t signals;
    siginfo_t sent[2];
};

static SIGNAL_SAFE_TLS struct opening *volatile opening;

/* One that is pending for the host stays where it is, and captures do without recovery. */
static bool may_open(uint64_t signals)
{
    uint64_t pending = UINT64_MAX;
    SYSTEM(rt_sigpending, &pending, sizeof pending);
    return !(pending & signals) && swvi_signal_comes_to_us(SIGSEGV) &&
           swvi_signal_comes_to_us(SIGBUS);
}

void swvi_call_with_faults_open(void (*function)(void *), void *argument)
{
    uint64_t blocked =
        swvi_recovery_is_on() ? swvi_change_mask(SIG_BLOCK, 0) & RECOVERED_SIGNALS : 0;
    if (!blocked || !may_open(blocked)) {
        function(argument);
        return;
    }
    struct opening ours = {.signals = blocked};
    opening = &ours;
    swvi_change_mask(SIG_UNBLOCK, blocked);
    function(argument);
    swvi_change_mask(SIG_BLOCK, blocked);
    opening = NULL;
    for (siginfo_t *info = ours.sent; info < ours.sent + ARRAY_LENGTH(ours.sent); info++)
        if (info->si_signo)
            swvi_signal_send_again(info->si_signo, info, info->si_code == SI_TKILL);
}

bool swvi_put_off_sent_fault(int number, const siginfo_t *info)
{
    if (!opening || !(opening->signals & SIGNAL_BIT(number)) || info->si_code > 0)
        return false;
    opening->sent[number == SIGBUS] = *info;
    return true;
}
