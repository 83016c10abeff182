/* The host's signal actions, which are kept here while the kernel has our handler instead. */
#include <string.h>
#include <sys/single_threaded.h>

#include "base/notes.h"
#include "base/valgrind.h"
#include "native/module.h"
#include "runtime/signals/owner.h"

/* clang-format off */
#include ARCH_HEADER(runtime/signals, frame.h)
/* clang-format on */

#define GO_BUILD_ID_NOTE 4
#define VERSIONS 4

/* A change goes into the next version, so that neither readers nor writers need a lock. */
static struct {
    _Atomic unsigned written, current;
    struct swvi_action versions[VERSIONS];
} actions[NSIG];

#define IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

/* The signals that the host has at some time ignored, and those that it has had a handler for. */
static _Atomic uint64_t ever_ignored, ever_handled;

/* The handlers that a vfork child has reset, and its parent has not. */
static SIGNAL_SAFE_TLS struct child_resets {
    pid_t pid;
    uint64_t signals;
} child_resets;

struct swvi_action swvi_host_action(int number)
{
    struct swvi_action action;
    unsigned current;
    do {
        current = actions[number].current;
        action = actions[number].versions[current % VERSIONS];
        atomic_thread_fence(memory_order_acquire);
    } while (current != actions[number].current);
    if ((child_resets.signals & SIGNAL_BIT(number)) && child_resets.pid == SYSTEM(getpid))
        action.handler = SIG_DFL;
    return action;
}

static void keep(int number, struct swvi_action action)
{
    unsigned next = ++actions[number].written;
    actions[number].versions[next % VERSIONS] = action;
    actions[number].current = next;
}

/* Go's linker can be told to leave its note out, but never this mark, which lies among the data. */
static bool has_go_build_info(const struct swvi_module *module)
{
    static const char mark[] = "\xff Go buildinf:";
    for (size_t i = 0; i < module->header_count; i++) {
        const Elf64_Phdr *header = &module->headers[i];
        if (header->p_type == PT_LOAD && (header->p_flags & PF_W) &&
            memmem((void *)(module->info.bias + header->p_vaddr), header->p_filesz, mark,
                   sizeof mark - 1))
            return true;
    }
    return false;
}

/* The data is searched only for an action that is set up as Go's are. */
static NOINLINE bool is_go(const struct swvi_action *action)
{
    const unsigned flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    const uint64_t mask = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(NSIG - 1);
    struct swvi_module scratch;
    const struct swvi_module *module = swvi_module_find((uintptr_t)action->handler, &scratch);
    size_t length;
    return module && (swvi_note_find(module->headers, module->header_count, module->info.bias, "Go",
                                     GO_BUILD_ID_NOTE, &length) ||
                      ((action->flags & flags) == flags && (action->mask & mask) == mask &&
                       has_go_build_info(module)));
}

static struct swvi_action from_libc(int number, const struct sigaction *given)
{
    struct swvi_action action = {given->sa_handler, given->sa_mask.__val[0],
                                 (unsigned)given->sa_flags, false};
    action.mask &= ~(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP));
    if (swvi_has_handler(action) && (number == SIGURG || (action.flags & SA_ONSTACK)))
        action.is_go = is_go(&action);
    return action;
}

static void to_libc(struct swvi_action action, struct sigaction *out)
{
    out->sa_handler = action.handler;
    out->sa_flags = (int)action.flags;
    out->sa_mask.__val[0] = action.mask;
}

static bool is_ours(const struct sigaction *action)
{
    return action->sa_sigaction == swvi_signal_entry;
}

/*
 * Beside the clients' signals, there are two kinds. A handler with SA_ONSTACK would land on our
 * alternate stack, or share the host's with our samples. A crash handler must run unsampled.
 */
static bool needs_our_handler(int number, struct swvi_action host)
{
    if (swvi_signals.taken & SIGNAL_BIT(number))
        return true;
    return swvi_signals.lends_stacks && swvi_has_handler(host) &&
           ((host.flags & SA_ONSTACK) ||
            (swvi_signals.hooked && FATAL_SIGNALS & SIGNAL_BIT(number)));
}

static bool ignores(int number, sighandler_t handler)
{
    return handler == SIG_IGN || (handler == SIG_DFL && (IGNORED_BY_DEFAULT & SIGNAL_BIT(number)));
}

/*
 * The kernel discards an ignored signal only if the thread that it is addressed to has it open.
 * Otherwise it wakes another thread, whose epoll_wait fails with EINTR. So a sample leaves such
 * signals open. No handler is to run inside a sample, so a signal that has had one stays blocked.
 */
static uint64_t sample_mask(void)
{
    uint64_t open = swvi_signals.hooked ? ever_ignored & ~ever_handled : 0;
    return ASYNC_SIGNALS & ~(open & ~swvi_signals.taken & ~SIGNAL_BIT(SIGURG));
}

/* Whether calls restart is the host's choice: the CPU clocks raise no signal inside a call. */
static struct sigaction in_front_of(int number, struct swvi_action host)
{
    unsigned flags =
        swvi_has_handler(host) ? host.flags & ~(SA_NODEFER | SA_RESETHAND) : SA_RESTART;
    /*
     * If Valgrind switches threads while one is on an alternate stack, it misjudges that thread's
     * next frame and reports false errors. So there samples arrive on the interrupted stack.
     */
    if (!swvi_may_be_sample(number) || !swvi_under_valgrind)
        flags |= SA_ONSTACK;
    struct sigaction ours = {.sa_sigaction = swvi_signal_entry,
                             .sa_flags = (int)(flags | SA_SIGINFO)};
    ours.sa_mask.__val[0] = swvi_may_be_sample(number) ? sample_mask() : ASYNC_SIGNALS;
    return ours;
}

static void step_in_front(int number)
{
    struct sigaction ours = in_front_of(number, swvi_host_action(number));
    __sigaction(number, &ours, NULL);
}

static void step_aside(int number)
{
    struct sigaction host = {0};
    to_libc(swvi_host_action(number), &host);
    __sigaction(number, &host, NULL);
}

bool swvi_signal_comes_to_us(int number)
{
    struct sigaction found;
    return __sigaction(number, NULL, &found) == 0 && is_ours(&found);
}

/* Goes round again if another thread has made a change meanwhile, which this may have undone. */
static void update_sample_mask(int number)
{
    while ((swvi_signals.taken & SIGNAL_BIT(number)) && swvi_signal_comes_to_us(number)) {
        uint64_t mask = sample_mask();
        unsigned version = actions[number].current;
        step_in_front(number);
        if (mask == sample_mask() && version == actions[number].current)
            return;
    }
}

void swvi_actions_update_sample_mask(void)
{
    update_sample_mask(SIGURG);
    if (swvi_signals.uses_spare)
        update_sample_mask(SPARE_SIGNAL);
}

/* Comes before the kernel gets the handler, so that later samples block its signal. */
static void note_disposition(int number, sighandler_t handler)
{
    _Atomic uint64_t *set = ignores(number, handler) ? &ever_ignored : &ever_handled;
    if ((set == &ever_handled && handler == SIG_DFL) || (*set & SIGNAL_BIT(number)) ||
        !swvi_signals_in_own_process())
        return;
    uint64_t before = sample_mask();
    *set |= SIGNAL_BIT(number);
    if (sample_mask() != before)
        swvi_actions_update_sample_mask();
}

void swvi_action_adopt(int number)
{
    struct sigaction found;
    if (__sigaction(number, NULL, &found) < 0 || is_ours(&found))
        return;
    keep(number, from_libc(number, &found));
    if (needs_our_handler(number, swvi_host_action(number)))
        step_in_front(number);
}

/*
 * For handlers that were set before the hooks reached their object. One that is behind us already
 * is left alone: whoever has replaced ours may put ours back, and mean the handler that it stood
 * for.
 */
void swvi_actions_adopt_others(void)
{
    FOR_EACH_SIGNAL(number, ~swvi_signals.taken) {
        struct sigaction found;
        if (needs_our_handler(number, swvi_host_action(number)) ||
            __sigaction(number, NULL, &found) < 0 || is_ours(&found))
            continue;
        note_disposition(number, found.sa_handler);
        if (needs_our_handler(number, from_libc(number, &found)))
            swvi_action_adopt(number);
    }
}

void swvi_action_release(int number)
{
    if (!needs_our_handler(number, swvi_host_action(number)) && swvi_signal_comes_to_us(number))
        step_aside(number);
}

void swvi_action_reset(int number)
{
    pid_t pid = (pid_t)SYSTEM(getpid);
    if (pid == swvi_signals.pid) {
        struct swvi_action action = swvi_host_action(number);
        keep(number, (struct swvi_action){SIG_DFL, action.mask, action.flags, false});
    } else {
        if (child_resets.pid != pid)
            child_resets = (struct child_resets){pid, 0};
        child_resets.signals |= SIGNAL_BIT(number);
    }
    if (!(swvi_signals.taken & SIGNAL_BIT(number)))
        step_aside(number);
}

void swvi_action_notice_reset(int number)
{
    struct sigaction found;
    if (__sigaction(number, NULL, &found) < 0 || found.sa_handler != SIG_DFL)
        return;
    swvi_action_reset(number);
    step_in_front(number);
}

/* One thread at a time borrows. */
static struct {
    bool borrowed;
    unsigned version;
    struct swvi_action displaced; /* what was behind us, before a handler was set in front of us */
} loan;

void swvi_action_borrow_sigurg(void)
{
    loan.borrowed = !swvi_signal_comes_to_us(SIGURG);
    if (!loan.borrowed)
        return;
    loan.displaced = swvi_host_action(SIGURG);
    swvi_action_adopt(SIGURG);
    step_in_front(SIGURG);
    loan.version = actions[SIGURG].current;
}

void swvi_action_return_sigurg(void)
{
    if (loan.borrowed && loan.version == actions[SIGURG].current &&
        swvi_signal_comes_to_us(SIGURG)) {
        step_aside(SIGURG);
        if (swvi_signals.taken & SIGNAL_BIT(SIGURG))
            keep(SIGURG, loan.displaced);
    }
    loan.borrowed = false;
}

static bool others_are_sampled(void)
{
    if (!swvi_signals.clients[CLIENT_SAMPLER] || !swvi_signals_in_own_process())
        return false;
    const struct swvi_thread_entry *entry = swvi_thread_entries;
    while (entry && (!entry->tid || entry == swvi_own_entry))
        entry = entry->next;
    return entry != NULL;
}

/* exec resets a handler to the default, but leaves an ignored signal ignored. */
void swvi_actions_show_ignored(bool show)
{
    uint64_t signals = swvi_signals.taken;
    /* SIGURG is ignored by default too, which is not worth the samples of other threads. */
    if (show && swvi_host_action(SIGURG).handler == SIG_IGN && others_are_sampled())
        signals &= ~SIGNAL_BIT(SIGURG);
    /* A capture on another thread may be about to fault, and counts on our handler. */
    if (swvi_signals.clients[CLIENT_RECOVERY] && !__libc_single_threaded &&
        swvi_signals_in_own_process())
        signals &= ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS));
    FOR_EACH_SIGNAL(number, signals) {
        struct sigaction found;
        if (swvi_host_action(number).handler != SIG_IGN || __sigaction(number, NULL, &found) < 0)
            continue;
        if (show && is_ours(&found))
            step_aside(number);
        else if (!show && found.sa_handler == SIG_IGN)
            step_in_front(number);
    }
}

/* The kernel does this for a signal that becomes ignored, but it has our handler instead. */
static void discard_pending(int number)
{
    uint64_t pending = 0, set = SIGNAL_BIT(number);
    if (number == SIGURG && swvi_own_entry)
        swvi_sigurg_forget(swvi_own_entry);
    SYSTEM(rt_sigpending, &pending, sizeof pending);
    while ((pending & set) &&
           SYSTEM(rt_sigtimedwait, &set, NULL, &(struct timespec){0}, sizeof set) == number)
        continue;
}

static bool is_kept(int number)
{
    return (swvi_signals.taken || swvi_signals.lends_stacks) && number > 0 && number < NSIG;
}

/*
 * Our handler never leaves the kernel meanwhile, so the host's gets no signal of ours. A client's
 * signal does not go through `next`, which may be a sanitizer's that puts signals off.
 */
int swvi_action_set(swvi_sigaction_fn *next, int number, const struct sigaction *action,
                    struct sigaction *old)
{
    if (!is_kept(number))
        return next(number, action, old);
    bool taken = swvi_signals.taken & SIGNAL_BIT(number);
    struct swvi_action before = swvi_host_action(number);
    struct sigaction ours;
    bool changes = action && !is_ours(action) && swvi_signals_in_own_process();
    bool discards = changes && taken && ignores(number, action->sa_handler);
    if (changes) {
        note_disposition(number, action->sa_handler);
        struct swvi_action host = from_libc(number, action);
        host.flags |= ARCH_FLAGS_ADDED_BY_LIBC;
        keep(number, host);
        ours = in_front_of(number, host);
        if (needs_our_handler(number, host))
            action = &ours;
    }
    if ((taken ? __sigaction : next)(number, action, old) < 0)
        return -1;
    if (old && is_ours(old))
        to_libc(before, old);
    if (discards)
        discard_pending(number);
    if (changes && taken)
        swvi_mask_review();
    return 0;
}

sighandler_t swvi_action_set_handler(swvi_signal_fn *next, int number, sighandler_t handler,
                                     unsigned flags)
{
    if (!is_kept(number) || handler == SIG_ERR)
        return next(number, handler);
    if (!needs_our_handler(number, (struct swvi_action){.handler = handler})) {
        note_disposition(number, handler);
        sighandler_t before = swvi_host_action(number).handler;
        struct sigaction old = {.sa_handler = next(number, handler)};
        return is_ours(&old) ? before : old.sa_handler;
    }
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags}, old;
    action.sa_mask.__val[0] = flags & SA_NODEFER ? 0 : SIGNAL_BIT(number);
    return swvi_action_set(__sigaction, number, &action, &old) < 0 ? SIG_ERR : old.sa_handler;
}
