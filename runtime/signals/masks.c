/*
 * Servers often run their workers with all signals blocked. Such a thread could not be sampled or
 * dumped, and a fault would pass by any handler. So there the clients' signals are *held open*: the
 * kernel has them open, and the host reads them back as blocked. If one comes for the host, it is
 * *given back*: blocked in earnest and queued again, so that it waits as the host meant it to.
 *
 * A signal that the host blocks by name, or has a use for, is never held open. While a thread
 * really blocks SIGURG the sampler pauses its clocks. So none of ours is ever left pending, for a
 * signalfd to read or for ppoll to be interrupted by.
 *
 * A host that reads SIGURG from a signalfd, as PostgreSQL does, keeps it blocked all its life. Its
 * threads are sampled by SPARE_SIGNAL instead, and pause only while they block that one too.
 */
#include "runtime/signals/owner.h"

#define SIGURG_BIT SIGNAL_BIT(SIGURG)
#define SPARE_BIT SIGNAL_BIT(SPARE_SIGNAL)

/* A flag in the result of swvi_mask_close. No mask has this bit. */
#define OPENED_SIGURG SIGNAL_BIT(SIGKILL)

/* What the host has ever read by a signalfd or by sigwait; and what of that it chose by name. */
static _Atomic uint64_t awaited, awaited_by_name;

/* What was held open when the thread blocked everything; 0 once it is seen to leave that mask. */
static SIGNAL_SAFE_TLS uint64_t last_held;

SIGNAL_SAFE_TLS stack_t swvi_unsampled_stack;

/* siglongjmp, setcontext and the return from a handler put a mask back without our knowledge. */
static uint64_t held_open(uint64_t real)
{
    return swvi_is_every_signal(real) ? last_held & ~real : 0;
}

/* The signal that asks for a dump is ours to consume, unless the host could ever receive it. */
static bool is_only_for_dumps(int number)
{
    return !((FATAL_SIGNALS | SIGURG_BIT | awaited) & SIGNAL_BIT(number)) &&
           (swvi_signals.keep_open & SIGNAL_BIT(number)) &&
           !swvi_has_handler(swvi_host_action(number));
}

/* Giving a signal back may wake a thread, so those that the host expects are left blocked. */
static uint64_t may_be_held_open(void)
{
    uint64_t wanted = swvi_signals.keep_open & ~awaited_by_name, open = wanted & FAULT_SIGNALS;
    FOR_EACH_SIGNAL(number, wanted & ~FAULT_SIGNALS)
        if (number == SIGURG ? !swvi_has_handler(swvi_host_action(number))
                             : is_only_for_dumps(number))
            open |= SIGNAL_BIT(number);
    return open;
}

/* Go opens its signals by raw system calls, so clocks that were paused would never resume. */
static int note_sigurg_blocked(void)
{
    swvi_unsampled_stack.ss_size = 0;
    return swvi_thread_note_mask(!swvi_host_action(SIGURG).is_go);
}

/* A handler for the spare signal lets a terminal end waits, so only such hosts get one. */
static bool take_spare_signal(void)
{
    if (swvi_signals.uses_spare)
        return true;
    if (!swvi_signals.clients[CLIENT_SAMPLER] || !swvi_signals.hooked ||
        ((awaited_by_name | swvi_signals.taken) & SPARE_BIT) || swvi_host_action(SIGURG).is_go)
        return false;
    swvi_signals.uses_spare = true;
    swvi_signals.taken |= SPARE_BIT;
    swvi_action_adopt(SPARE_SIGNAL);
    swvi_actions_update_sample_mask();
    return true;
}

/* Call it before the kernel gets a mask that blocks the spare signal, and after any other. */
static void note_spare(uint64_t mask)
{
    struct swvi_thread_entry *self = swvi_own_entry;
    bool is_open = (awaited_by_name & mask & SIGURG_BIT) && !(mask & SPARE_BIT);
    if (self && self->blocks_sigurg && self->takes_spare != is_open &&
        swvi_signals_in_own_process() && (!is_open || take_spare_signal()))
        swvi_thread_note_spare(self, is_open);
}

/*
 * With SIGURG blocked and the clocks paused: drops those of ours that are pending. The kernel has a
 * queue for the thread and one for the process, so two of the host's may be pending too.
 */
NOINLINE void swvi_mask_discard_our_sigurgs(void)
{
    siginfo_t hosts[2] = {0};
    size_t count = 0;
    while (count < ARRAY_LENGTH(hosts) &&
           SYSTEM(rt_sigtimedwait, &(uint64_t){SIGURG_BIT}, &hosts[count], &(struct timespec){0},
                  sizeof(uint64_t)) == SIGURG)
        count += !swvi_sigurg_is_ours(&hosts[count]);
    for (size_t i = 0; i < count; i++)
        swvi_signal_send_again(SIGURG, &hosts[i], swvi_signal_is_for_thread(&hosts[i]));
}

/* The mask that the kernel is to have, now that the host wants `wanted` and the kernel has `real`.
 */
static uint64_t prepare_change(uint64_t real, uint64_t wanted)
{
    /* Holding open never opens: libunwind sets full masks inside our own handler. */
    uint64_t held = swvi_is_every_signal(wanted) ? wanted & ~real & may_be_held_open() : 0;
    uint64_t mask = wanted & ~held;
    bool matters = swvi_is_every_signal(wanted) || ((real ^ mask) & SIGURG_BIT);
    bool ends_holding = held_open(real);
    if (mask & SPARE_BIT)
        note_spare(mask);
    if (!(matters || ends_holding) || !swvi_signals_in_own_process())
        return wanted;
    if (swvi_is_every_signal(wanted) || ends_holding)
        last_held = held;
    /* Before the kernel blocks it, so that one that is on its way still arrives. */
    if (mask & ~real & SIGURG_BIT)
        note_sigurg_blocked();
    return mask;
}

static void finish_change(uint64_t real, uint64_t mask)
{
    bool was_blocked = (real & SIGURG_BIT) || (swvi_own_entry && swvi_own_entry->blocks_sigurg);
    if (was_blocked && !(mask & SIGURG_BIT) && swvi_signals_in_own_process())
        swvi_thread_note_mask(false);
    note_spare(mask);
}

static bool may_concern_us(int how, const sigset_t *set)
{
    if (!set || !swvi_signals.taken)
        return false;
    return how == SIG_SETMASK || ((how == SIG_BLOCK || how == SIG_UNBLOCK) &&
                                  (swvi_unsampled_stack.ss_size ||
                                   (set->__val[0] & (swvi_signals.taken | OBSCURE_SIGNALS))));
}

/* The mask as the host believes it to be. */
static uint64_t as_seen(uint64_t real)
{
    bool hides_sigurg = swvi_unsampled_stack.ss_size && !(real & PASSING_MASK);
    return (real & ~(hides_sigurg ? SIGURG_BIT : 0)) | held_open(real);
}

static uint64_t reopen_after_handler(uint64_t real, uint64_t seen)
{
    swvi_unsampled_stack.ss_size = 0;
    uint64_t left_blocked = real & ~seen;
    if (left_blocked)
        swvi_change_mask(SIG_UNBLOCK, left_blocked);
    return real & ~left_blocked;
}

int swvi_mask_set(swvi_sigmask_fn *next, int how, const sigset_t *set, sigset_t *old)
{
    if (!may_concern_us(how, set)) {
        int result = next(how, set, old);
        if (result == 0 && old)
            old->__val[0] = as_seen(old->__val[0]);
        return result;
    }
    uint64_t real = swvi_change_mask(SIG_BLOCK, 0), seen = as_seen(real);
    sigset_t mask = *set;
    if (how != SIG_SETMASK)
        mask.__val[0] = how == SIG_BLOCK ? seen | set->__val[0] : seen & ~set->__val[0];
    /* For as long as that handler is on its stack, it cannot open SIGURG. */
    if ((real & ~seen & SIGURG_BIT) &&
        swvi_stack_holds(&swvi_unsampled_stack, (uintptr_t)__builtin_frame_address(0)))
        mask.__val[0] |= SIGURG_BIT;
    else if (swvi_unsampled_stack.ss_size)
        real = reopen_after_handler(real, seen);
    mask.__val[0] = prepare_change(real, mask.__val[0]);
    int result = next(SIG_SETMASK, &mask, old);
    if (result == 0 && old)
        old->__val[0] = seen;
    finish_change(real, mask.__val[0]);
    return result;
}

int swvi_mask_adopt(void)
{
    uint64_t real = swvi_change_mask(SIG_BLOCK, 0), held = 0;
    real &= as_seen(real); /* a handler may have forked while we had SIGURG blocked for it */
    /* Without the hooks, the host's next change of its mask would go by what is held open. */
    if (swvi_is_every_signal(real) && swvi_signals.hooked) {
        held = real & may_be_held_open();
        last_held = held | held_open(real);
    }
    bool blocks_sigurg = real & ~held & SIGURG_BIT;
    int error = blocks_sigurg ? note_sigurg_blocked() : swvi_thread_note_mask(false);
    if (blocks_sigurg && swvi_signals.clients[CLIENT_SAMPLER])
        swvi_mask_discard_our_sigurgs();
    note_spare(real);
    /* Last, since a signal that is pending for the host is given back as soon as it is open. */
    if (held)
        swvi_change_mask(SIG_UNBLOCK, held);
    return error;
}

int64_t swvi_mask_held_offset(void)
{
    return swvi_signals.hooked && (may_be_held_open() & SIGURG_BIT)
               ? (char *)&last_held - (char *)__builtin_thread_pointer()
               : 0;
}

bool swvi_mask_note_reader(pid_t tid)
{
    if (!(awaited_by_name & SIGURG_BIT) || !take_spare_signal())
        return false;
    swvi_threads_lock();
    struct swvi_thread_entry *entry = swvi_entry_of(tid);
    if (entry)
        entry->blocks_sigurg = entry->takes_spare = true;
    swvi_threads_unlock();
    return entry != NULL;
}

void swvi_mask_review(void)
{
    uint64_t unwanted = last_held ? last_held & ~may_be_held_open() : 0;
    if (!unwanted || !swvi_signals_in_own_process())
        return;
    uint64_t closing = unwanted & held_open(swvi_change_mask(SIG_BLOCK, 0));
    if (closing & SIGURG_BIT)
        note_sigurg_blocked();
    swvi_change_mask(SIG_BLOCK, closing);
}

void swvi_mask_before_wait(const sigset_t *set)
{
    if (!set)
        return;
    uint64_t signals = set->__val[0];
    if (signals & ~awaited)
        awaited |= signals;
    bool is_new = !swvi_is_every_signal(signals) && (signals & ~awaited_by_name);
    if (is_new)
        awaited_by_name |= signals;
    swvi_mask_review();
    if (is_new && (signals & SIGURG_BIT))
        note_spare(swvi_change_mask(SIG_BLOCK, 0));
}

/* A handler on a small stack has no room for a sample, so the clocks pause while SIGURG is open. */
static uint64_t open_hidden_sigurg(uint64_t real)
{
    if (swvi_signals_in_own_process()) {
        if (!swvi_stack_holds(&swvi_unsampled_stack, (uintptr_t)__builtin_frame_address(0))) {
            reopen_after_handler(real, real & ~SIGURG_BIT);
            return 0;
        }
        swvi_thread_note_mask(true);
        swvi_mask_discard_our_sigurgs();
    }
    swvi_change_mask(SIG_UNBLOCK, SIGURG_BIT);
    return OPENED_SIGURG;
}

uint64_t swvi_mask_close(void)
{
    if (!last_held && !swvi_unsampled_stack.ss_size)
        return 0;
    uint64_t real = swvi_change_mask(SIG_BLOCK, 0), held = held_open(real);
    uint64_t opened = real & ~as_seen(real) ? open_hidden_sigurg(real) : 0;
    if (held)
        swvi_change_mask(SIG_BLOCK, held);
    return held | opened;
}

void swvi_mask_reopen(uint64_t closed)
{
    if (closed & OPENED_SIGURG) {
        swvi_change_mask(SIG_BLOCK, SIGURG_BIT);
        if (swvi_signals_in_own_process())
            swvi_thread_note_mask(false);
    }
    if (closed & ~OPENED_SIGURG)
        swvi_change_mask(SIG_UNBLOCK, closed);
}

/* The mask is the one that was saved with the jump's target, so it is as the kernel had it. */
void swvi_mask_before_jump(const sigset_t *saved)
{
    uint64_t mask = saved->__val[0];
    bool is_paused = swvi_own_entry && swvi_own_entry->blocks_sigurg;
    bool ends_holding = last_held && !swvi_is_every_signal(mask);
    /* The return from a handler may end this blocking unseen, so pause only for a reader's sake. */
    bool pauses = !is_paused && (mask & awaited & SIGURG_BIT);
    bool resumes = is_paused && !(mask & SIGURG_BIT);
    if (is_paused && !resumes)
        note_spare(mask);
    if (!(ends_holding || pauses || resumes) || !swvi_signals_in_own_process())
        return;
    if (ends_holding)
        last_held = 0;
    if (pauses) {
        note_sigurg_blocked();
        swvi_change_mask(SIG_BLOCK, SIGURG_BIT);
        swvi_mask_discard_our_sigurgs();
        note_spare(mask);
    } else if (resumes) {
        swvi_thread_note_mask(false);
    }
}

/* A warning of bad memory has a code of the kernel's too, but no instruction has raised it. */
static bool is_fault(int number, const siginfo_t *info)
{
    return (SIGNAL_BIT(number) & FAULT_SIGNALS) && info->si_code > 0 &&
           !(number == SIGBUS && info->si_code == BUS_MCEERR_AO);
}

/* A mask that blocks some of what was held open may be a handler's own, and is not doubted. */
bool swvi_mask_blocks_fault(int number, const siginfo_t *info, const ucontext_t *context)
{
    uint64_t held = held_open(context->uc_sigmask.__val[0]);
    return (held & SIGNAL_BIT(number)) && held == last_held && is_fault(number, info);
}

bool swvi_mask_give_back(int number, siginfo_t *info, ucontext_t *context)
{
    uint64_t bit = SIGNAL_BIT(number);
    if (is_fault(number, info) || !(bit & held_open(context->uc_sigmask.__val[0])) ||
        is_only_for_dumps(number))
        return false;
    swvi_change_mask(SIG_BLOCK, bit);
    context->uc_sigmask.__val[0] |= bit;
    if (number == SIGURG && swvi_signals_in_own_process()) {
        note_sigurg_blocked();
        swvi_mask_discard_our_sigurgs();
    }
    swvi_signal_send_again(number, info, swvi_signal_is_for_thread(info));
    return true;
}
