/*
 * Our one signal handler, which entry.S calls in two steps. The first offers the signal to the
 * clients, on the stack where it arrived. The second hands it to the host, on the stack and with
 * the mask that the kernel would have given the host's handler.
 */
#include <stackweave/faults.h>

#include "base/recovery.h"
#include "runtime/signals/owner.h"
#include "runtime/signals/restart.h"
#include "runtime/signals/work_stack.h"

/* clang-format off */
#include ARCH_HEADER(runtime/signals, frame.h)
/* clang-format on */

#define LARGE_STACK ((size_t)128 << 10)

struct swvi_signals swvi_signals;

/* The frames of a wait's hook and of the C library lie within this distance of each other. */
#define WAIT_FRAME_BYTES ((uintptr_t)1024)

/* Of the wait with a mask of its own that the thread is in: that mask, and an sp of its hook. */
static SIGNAL_SAFE_TLS uint64_t wait_mask = UINT64_MAX;
static SIGNAL_SAFE_TLS uintptr_t wait_sp;
static SIGNAL_SAFE_TLS bool wait_was_ended;

bool swvi_signals_in_own_process(void)
{
    return !swvi_signals.keeps_still && swvi_signals.pid == SYSTEM(getpid);
}

/*
 * A handler that was set past the hooks may pass a signal on to the one that it replaced, which is
 * ours. If we have since gone in front of that handler, the signal must not go round for ever. So a
 * context is marked as it is handed over, in a field that the kernel zeroes and never reads.
 */
static bool was_handed_over(const ucontext_t *context)
{
    return context->uc_link == context;
}

static struct swvi_action action_for(int number, const siginfo_t *info, const ucontext_t *context)
{
    return was_handed_over(context) || swvi_mask_blocks_fault(number, info, context)
               ? (struct swvi_action){.handler = SIG_DFL}
               : swvi_host_action(number);
}

bool swvi_sigurg_is_ours(const siginfo_t *info)
{
    const struct swvi_signal_client *sampler = swvi_signals.clients[CLIENT_SAMPLER];
    return swvi_visit_sent(info) || (sampler && sampler->sent(info));
}

/* The context has the mask from before the wait, which the kernel puts back after the handler. */
bool swvi_signal_ended_a_wait(int number, const ucontext_t *context)
{
    bool ended = context->uc_sigmask.__val[0] & SIGNAL_BIT(number);
    if (ended && !swvi_host_action(SIGURG).is_go)
        wait_was_ended = true;
    return ended;
}

void swvi_wait_note_mask(const sigset_t *mask)
{
    wait_mask = mask->__val[0];
    wait_sp = (uintptr_t)__builtin_frame_address(0);
    wait_was_ended = false;
}

/* A handler that we do not see may have jumped out of the last wait, so the context must match. */
static bool is_leaving_wait(const ucontext_t *context)
{
    uintptr_t sp = *swvi_context_reg(context, ARCH_SP);
    return swvi_frame_has_eintr(context) && sp - wait_sp + WAIT_FRAME_BYTES < 2 * WAIT_FRAME_BYTES;
}

/*
 * A tick that comes as a thread enters a wait is delivered when a signal of the host's ends the
 * wait, and ahead of that signal. Our return then puts back the mask from before the wait. If that
 * blocks the host's signal, the wait would fail with no handler run, so it must start again.
 */
static void repeat_wait_for_host(const ucontext_t *context)
{
    uint64_t pending = 0;
    if (wait_mask == UINT64_MAX || !is_leaving_wait(context))
        return;
    SYSTEM(rt_sigpending, &pending, sizeof pending);
    if (pending & ~wait_mask & context->uc_sigmask.__val[0])
        wait_was_ended = true;
}

/* The kernel's mask as the signal came, which is not the context's if the signal has ended a wait.
 */
static uint64_t take_interrupted_mask(int number, ucontext_t *context)
{
    uint64_t mask = context->uc_sigmask.__val[0];
    bool is_in_wait = is_leaving_wait(context);
    if ((wait_mask & SIGNAL_BIT(number)) || !(is_in_wait || (mask & SIGNAL_BIT(number))))
        return mask;
    mask = wait_mask;
    wait_mask = UINT64_MAX;
    return mask;
}

bool swvi_wait_was_ended(void)
{
    bool ended = wait_was_ended;
    wait_mask = UINT64_MAX;
    wait_was_ended = false;
    return ended;
}

/* Each of the next two returns true if the host is not to get the signal. */
static bool offer_sample(int number, siginfo_t *info, ucontext_t *context)
{
    if (number == SIGURG)
        swvi_visit_answer(context);
    struct swvi_thread_entry *self = swvi_thread_self();
    if (!swvi_sigurg_is_ours(info)) {
        bool given_back = swvi_mask_give_back(number, info, context);
        if (self && number == SIGURG)
            swvi_sigurg_forget(self);
        return given_back;
    }
    /* A raw clone that shares its creator's thread-local data finds its creator's entry. */
    if (self && (context->uc_stack.ss_size || self->tid == SYSTEM(gettid))) {
        swvi_stack_offer(self, context, false);
        if (!swvi_host_action(SIGURG).is_go) /* Go's handler runs next, and asks the kernel */
            swvi_stack_reclaim(self, context);
        if (number == SIGURG)
            swvi_sigurg_after_ours(self);
    }
    if (!swvi_visit_sent(info))
        swvi_signals.clients[CLIENT_SAMPLER]->take(number, info, context);
    else if (info->si_code == SI_TIMER)
        swvi_signal_ended_a_wait(number, context);
    if (info->si_code == SI_TIMER)
        swvi_restart_as_host_would(context);
    repeat_wait_for_host(context);
    /* The kernel keeps a deleted timer's signal just long enough to end epoll_pwait unexplained. */
    if (wait_was_ended && number == SIGURG && (context->uc_sigmask.__val[0] & SIGNAL_BIT(SIGURG)))
        swvi_mask_discard_our_sigurgs();
    /*
     * Go preempts a thread by SIGURG, and sends no other until that one has come. One that is sent
     * while ours is pending merges with ours, and the program would hang. Go allows for needless
     * ones, so its handler gets all of ours too.
     */
    return number != SIGURG || !swvi_host_action(SIGURG).is_go;
}

static bool offer_other(int number, siginfo_t *info, ucontext_t *context)
{
    if (swv_fault_recover(number, info, context) || swvi_put_off_sent_fault(number, info) ||
        swvi_mask_give_back(number, info, context))
        return true;
    for (int role = 0; role < CLIENT_COUNT; role++) {
        const struct swvi_signal_client *client = swvi_signals.clients[role];
        if (client && client->take && (client->signals & SIGNAL_BIT(number)) &&
            client->take(number, info, context))
            return true;
    }
    return false;
}

static NOINLINE intptr_t move_to_hosts_stack(int number, const siginfo_t *info, ucontext_t *context,
                                             uintptr_t sp)
{
    struct swvi_action host = swvi_host_action(number);
    return swvi_has_handler(host) ? swvi_stack_move_frame(info, context, sp, &host) : 0;
}

intptr_t swvi_signal_arrive(int number, siginfo_t *info, ucontext_t *context, uintptr_t sp)
{
    if (was_handed_over(context))
        return 0;
    if (swvi_may_be_sample(number) ? offer_sample(number, info, context)
                                   : offer_other(number, info, context))
        return SIGNAL_DONE;
    return swvi_frame_is_at(sp, info, context) ? move_to_hosts_stack(number, info, context, sp) : 0;
}

/*
 * A handler that serves for abort too reports a crash, and does not recover. It may do anything to
 * the process: Redis's tests all memory by writing over it, ours included.
 */
static bool is_crash_handler(int number, const struct swvi_action *host)
{
    return (FATAL_SIGNALS & SIGNAL_BIT(number)) &&
           host->handler == swvi_host_action(SIGABRT).handler;
}

/*
 * The host has sized an alternate stack for its handler and one signal frame, so a sample might
 * overrun it. But a handler with SA_NODEFER allows for more frames, and is apt to leave by a jump
 * that keeps the mask. So that one is sampled if the stack is a large one.
 */
static bool has_no_room_for_samples(const ucontext_t *context, const struct swvi_action *host)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    const stack_t *stack = swvi_stack_during_handler(context);
    return swvi_stack_holds(stack, sp) &&
           !((host->flags & SA_NODEFER) && sp - (uintptr_t)stack->ss_sp > LARGE_STACK);
}

/* Does what the kernel does before it runs a handler, and returns the mask as it was. */
static uint64_t enter_host(int number, ucontext_t *context, const struct swvi_action *host)
{
    uint64_t mask = take_interrupted_mask(number, context) | host->mask;
    if (!(host->flags & SA_NODEFER))
        mask |= SIGNAL_BIT(number);
    if (swvi_signals.clients[CLIENT_SAMPLER] && !(mask & SIGNAL_BIT(SIGURG))) {
        if (is_crash_handler(number, host)) {
            mask |= SIGNAL_BIT(SIGURG);
        } else if (has_no_room_for_samples(context, host)) {
            mask |= SIGNAL_BIT(SIGURG);
            swvi_unsampled_stack = *swvi_stack_during_handler(context);
        }
    }
    if (swvi_own_entry && swvi_own_entry->takes_spare &&
        (is_crash_handler(number, host) || has_no_room_for_samples(context, host)))
        mask |= SIGNAL_BIT(SPARE_SIGNAL);
    if (host->flags & SA_RESETHAND)
        swvi_action_reset(number);
    context->uc_link = context;
    return swvi_set_mask(mask);
}

void swvi_call_host(int number, siginfo_t *info, ucontext_t *context,
                    const struct swvi_action *host)
{
    stack_t outer = swvi_unsampled_stack;
    uint64_t mask = enter_host(number, context, host);
    /* The kernel passes all three to any handler, and some rely on it. */
    ((void (*)(int, siginfo_t *, void *))(uintptr_t)host->handler)(number, info, context);
    swvi_set_mask(mask);
    swvi_unsampled_stack = outer;
}

/* The kernel takes a sender's details only from a thread that names itself as the receiver. */
void swvi_signal_send_again(int number, siginfo_t *info, bool to_thread)
{
    long pid = SYSTEM(getpid), tid = SYSTEM(gettid);
    if (to_thread && SYSTEM(rt_tgsigqueueinfo, pid, tid, number, info) < 0)
        SYSTEM(tgkill, pid, tid, number);
    if (!to_thread && SYSTEM(rt_sigqueueinfo, tid, number, info) < 0)
        SYSTEM(kill, pid, number);
}

/* Not by the C library, whose copies of an action may not fit what is left of the host's stack. */
static void restore_default(int number)
{
    static const uint64_t default_action[4];
    SYSTEM(rt_sigaction, number, default_action, NULL, sizeof(uint64_t));
}

NOINLINE void swvi_default_on_return(int number, siginfo_t *info, ucontext_t *context)
{
    swvi_set_mask(UINT64_MAX);
    restore_default(number);
    swvi_signal_send_again(number, info, true);
    /* No other handler is to run between now and a crash. */
    if (FATAL_SIGNALS & SIGNAL_BIT(number))
        context->uc_sigmask.__val[0] = ~SIGNAL_BIT(number);
}

/* The kernel does not let a fault be ignored. */
static bool takes_default_action(int number, const siginfo_t *info, struct swvi_action host)
{
    if (host.handler == SIG_IGN)
        return (FAULT_SIGNALS & SIGNAL_BIT(number)) && info->si_code > 0;
    return !swvi_may_be_sample(number);
}

/* A sandbox might kill for queueing a signal, so there a bad access is just left to repeat. */
static NOINLINE void take_default_action(int number, siginfo_t *info, ucontext_t *context)
{
    bool repeats = number == SIGSEGV ? info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR
                                     : number == SIGBUS && info->si_code == BUS_ADRERR;
    if (repeats && swvi_thread_is_filtered())
        restore_default(number);
    else
        swvi_default_on_return(number, info, context);
}

/* A host with a handler for SIGURG would notice if swvi_unsampled_stack outlived its cause. */
static bool must_see_return(const ucontext_t *context, uintptr_t sp)
{
    return swvi_stack_holds(swvi_stack_during_handler(context), sp) &&
           swvi_has_handler(swvi_host_action(SIGURG));
}

/* The host's handler is called, not jumped to, if another handler has called ours. */
sighandler_t swvi_signal_hand_over(int number, siginfo_t *info, ucontext_t *context, uintptr_t sp)
{
    struct swvi_action host = action_for(number, info, context);
    const struct swvi_signal_client *crash = swvi_signals.clients[CLIENT_CRASH];
    if (swvi_frame_is_at(sp, info, context))
        swvi_stack_enter(context, sp);
    if (crash && (FATAL_SIGNALS & SIGNAL_BIT(number))) {
        crash->deliver(number, info, context, &host);
    } else if (!swvi_has_handler(host)) {
        if (takes_default_action(number, info, host))
            take_default_action(number, info, context);
    } else if (!swvi_frame_is_at(sp, info, context) || must_see_return(context, sp)) {
        swvi_call_host(number, info, context, &host);
    } else {
        enter_host(number, context, &host);
        return host.handler;
    }
    return NULL;
}
