/*
 * Deciding whether a signal is a crash, and dying of it. The host's handler goes first, since only
 * it knows whether it recovers. If it gives up, we meet it again on its way out: by the same
 * signal, by abort, or by an exit function.
 */
#include <errno.h>
#include <stdlib.h>

#include <stackweave/vm.h>

#include "base/util.h"
#include "runtime/crash/crash.h"
#include "runtime/crash/destination.h"
#include "runtime/crash/report.h"
#include "runtime/signals/threads.h"
#include "runtime/signals/work_stack.h"

/*
 * How many frames are searched: for the host's handler, from a call by which the host gives up; and
 * for abort, from the place where SIGABRT was raised.
 */
#define HANDLER_DEPTH 64
#define ABORT_DEPTH 8

/* How long other threads wait after a report for its thread to end the process. */
#define GRACE_MS 1000

struct fault {
    int number;
    siginfo_t *info;
    ucontext_t *context;
    pid_t pid; /* a child that the handler forks has not crashed */
};

/* The fault that the host is handling. A handler that leaves by longjmp leaves this stale. */
static SIGNAL_SAFE_TLS const struct fault *handling;

/* Where call_host returns to: a frame with this pc holds a struct fault. */
static _Atomic uintptr_t after_call_host;

static NOINLINE void call_host(const struct fault *fault, const struct swvi_action *host)
{
    const struct fault *outer = handling;
    after_call_host = (uintptr_t)__builtin_return_address(0);
    handling = fault;
    swvi_call_host(fault->number, fault->info, fault->context, host);
    handling = outer;
}

/* The fault whose handler the context is inside, or NULL. */
static NOINLINE const struct fault *fault_being_handled(const void *context)
{
    uintptr_t fault = (uintptr_t)handling;
    swv_native_frame frames[HANDLER_DEPTH];
    int count = swv_unwind(context, frames, HANDLER_DEPTH);
    for (int i = 1; i < count; i++)
        if (frames[i].pc == after_call_host && frames[i - 1].cfa <= fault && fault < frames[i].cfa)
            return handling->pid == SYSTEM(getpid) ? handling : NULL;
    return NULL;
}

/* A walk takes kilobytes, which the host's alternate stack may not have left. */
static void call_with_room(void (*walk)(void *), void *argument)
{
    struct swvi_thread_entry *self = swvi_thread_self();
    uint64_t mask = swvi_change_mask(SIG_BLOCK, ASYNC_SIGNALS);
    if (self)
        swvi_call_on_our_stack(self, walk, argument);
    else
        walk(argument);
    swvi_set_mask(mask);
}

static NOINLINE void find_callers_fault(void *found)
{
    *(const struct fault **)found = fault_being_handled(NULL);
}

/* The fault whose handler the caller is inside, or NULL. */
static const struct fault *callers_fault(void)
{
    const struct fault *fault = NULL;
    if (handling)
        call_with_room(find_callers_fault, (void *)&fault);
    return fault;
}

struct abort_search {
    const ucontext_t *context;
    bool found;
};

static NOINLINE void find_abort(void *argument)
{
    struct abort_search *search = argument;
    swv_native_frame frames[ABORT_DEPTH];
    uintptr_t start;
    size_t length;
    if (swv_function_range((uintptr_t)abort, &start, &length) < 0)
        return;
    for (int i = 0, count = swv_unwind(search->context, frames, ABORT_DEPTH); i < count; i++)
        search->found |= frames[i].pc - 1 - start < length;
}

/* abort goes on to kill the process if the handler returns. */
static NOINLINE bool raised_by_abort(const struct fault *fault)
{
    struct abort_search search = {fault->context, false};
    if (fault->number == SIGABRT)
        call_with_room(find_abort, &search);
    return search.found;
}

/* Holds a thread back while another reports, so that the first crash decides how we die. */
static void await_reporter(void)
{
    pid_t reporter = swvi_crash.reporter;
    if (!reporter || reporter == SYSTEM(gettid))
        return;
    uint64_t limit = swvi_now_ms() + 4 * (uint64_t)swvi_crash.settings->timeout_ms + GRACE_MS;
    for (;;) {
        uint64_t now = swvi_now_ms(), end = swvi_crash.report_end;
        /* A vfork child may have been killed as it reported. */
        if (SYSTEM(kill, reporter, 0) == -ESRCH)
            atomic_compare_exchange_strong(&swvi_crash.reporter, &(pid_t){reporter}, 0);
        if (!swvi_crash.reporter || now > limit || (end && now > end + GRACE_MS))
            return;
        swvi_nap_us(10000);
    }
}

static void write_report(void *argument)
{
    const struct fault *fault = argument;
    const struct fault *cause = handling ? fault_being_handled(fault->context) : NULL;
    if (cause)
        fault = cause;
    /* A fault that was reported before the host's handler ran comes here again if it gives up. */
    static uint64_t last_written;
    uint64_t key = swvi_hash(swvi_hash(SYSTEM(gettid), *swvi_context_pc(fault->context)),
                             *swvi_context_reg(fault->context, ARCH_SP) + fault->number);
    if (key != last_written)
        swvi_report_crash(swvi_crash.report, fault->number, fault->info, fault->context);
    last_written = key;
}

static bool become_reporter(void)
{
    do {
        pid_t nobody = 0;
        if (atomic_compare_exchange_strong(&swvi_crash.reporter, &nobody, (pid_t)SYSTEM(gettid)))
            return true;
        await_reporter();
    } while (!swvi_crash.reporter);
    return false;
}

/*
 * Writes on a stack of our own, since the host's alternate one may be tiny. `final` says that the
 * process is about to die: the thread then stays the reporter, so that no other writes a report.
 */
static void report(const struct fault *fault, bool final)
{
    uint64_t mask = swvi_set_mask(UINT64_MAX);
    if (become_reporter()) {
        swvi_call_on_work_stack(swvi_crash.report->stack, sizeof swvi_crash.report->stack,
                                write_report, (void *)fault);
        if (final && swvi_crash_owns_memory())
            swvi_crash.report_end = swvi_now_ms();
        else
            swvi_crash.reporter = 0;
    }
    swvi_set_mask(mask);
}

/* Whether the host's handler has restored the default and sent the signal, or returns into abort.
 */
static bool host_gave_up(const struct fault *fault)
{
    swvi_action_notice_reset(fault->number);
    uint64_t pending = 0;
    if (swvi_host_action(fault->number).handler == SIG_DFL)
        SYSTEM(rt_sigpending, &pending, sizeof pending);
    return (pending & SIGNAL_BIT(fault->number)) || raised_by_abort(fault);
}

/* Not sanitized, so that `fault` lies in this very frame. */
__attribute__((no_sanitize_address)) NOINLINE void
swvi_fault_deliver(int number, siginfo_t *info, ucontext_t *context, const struct swvi_action *host)
{
    struct fault fault = {number, info, context, (pid_t)SYSTEM(getpid)};
    bool fatal = host->handler == SIG_DFL;
    if (host->handler == SIG_IGN) {
        fatal = info->si_code > 0 || raised_by_abort(&fault);
    } else if (!fatal) {
        const struct swvi_crash_settings *settings = swvi_crash.settings;
        bool final = (uintptr_t)host->handler == settings->sanitizer;
        if (final || (settings->flags & SWV_CRASH_REPORT_FIRST))
            report(&fault, final);
        call_host(&fault, host);
        fatal = host_gave_up(&fault);
    }
    if (fatal) {
        report(&fault, true);
        swvi_default_on_return(number, info, context);
    }
}

bool swvi_fault_take(int number, siginfo_t *info, ucontext_t *context)
{
    if (FATAL_SIGNALS & SIGNAL_BIT(number))
        return swvi_report_rescue(swvi_crash.report, info);
    int saved = errno;
    swvi_destination_dump(context);
    errno = saved;
    return !swvi_has_handler(swvi_host_action(number));
}

void swvi_fault_before_exit(void)
{
    if (!swvi_crash.settings->signals)
        return;
    const struct fault *fault = callers_fault();
    if (fault)
        report(fault, true);
    else if (swvi_crash_owns_memory())
        await_reporter();
}

/* kill may deliver to another thread, which knows nothing of the fault. */
void swvi_fault_before_kill(pid_t pid, int number)
{
    if (!handling || !swvi_crash.settings->signals || pid != SYSTEM(getpid) || number <= 0 ||
        number >= NSIG)
        return;
    if (number == SIGKILL ||
        ((FATAL_SIGNALS & SIGNAL_BIT(number)) && swvi_host_action(number).handler == SIG_DFL)) {
        const struct fault *fault = callers_fault();
        if (fault)
            report(fault, true);
    }
}
