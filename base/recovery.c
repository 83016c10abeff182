#include "base/recovery.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <stackweave/faults.h>

#include "base/clock.h"
#include "base/probe.h"
#include "base/thread.h"

#define FAULT_SIGNAL_BITS (UINT64_C(1) << (SIGSEGV - 1) | UINT64_C(1) << (SIGBUS - 1))

#define KEPT_NS (100 * NS_PER_MS)

/*
 * What the kernel last told this thread. A signal may interrupt a change, so `until_ns` is cleared
 * first and set last.
 */
static SIGNAL_SAFE_TLS volatile struct {
    uint64_t until_ns;
    uint32_t epoch;
    bool on_own_stack;   /* a fault has room if the thread's own stack has */
    bool on_alternate;   /* the thread was on the alternate stack, which may lie inside its own */
    uintptr_t low, high; /* on that stack, a fault has room at any sp between these */
} kept;

/* As rt_sigaction has it on both architectures. The C library's call may be interposed. */
struct kernel_action {
    uintptr_t handler, flags, restorer;
    uint64_t mask;
};

/* The signal's handler, or 0 unless it has one that gets a context and stays installed. */
static uintptr_t lasting_handler(int number)
{
    struct kernel_action action = {0};
    swvi_counted_call(SYS_rt_sigaction, number, 0, (long)&action, KERNEL_SIGSET_SIZE, 0);
    bool fit = action.handler != (uintptr_t)SIG_DFL && action.handler != (uintptr_t)SIG_IGN &&
               (action.flags & (SA_SIGINFO | SA_RESETHAND)) == SA_SIGINFO;
    return fit ? action.handler : 0;
}

/* The kernel kills a thread that faults with the signal blocked. */
static bool faults_are_open(void)
{
    uint64_t mask = UINT64_MAX;
    swvi_counted_call(SYS_rt_sigprocmask, SIG_BLOCK, 0, (long)&mask, sizeof mask, 0);
    return !(mask & FAULT_SIGNAL_BITS);
}

/*
 * A fault's frame goes under sp, or to the top of an alternate stack that the thread is not on. If
 * the thread is on neither that stack nor its own, it may have left a handler's frame at that top,
 * and nothing tells how much room is under sp.
 */
static bool fault_has_room(uintptr_t sp)
{
    uintptr_t room = swvi_recovery->fault_room;
    stack_t alternate = {0};
    bool answered = swvi_counted_call(SYS_sigaltstack, 0, (long)&alternate, 0, 0, 0) >= 0;
    kept.on_own_stack = answered && (alternate.ss_flags & SS_DISABLE || alternate.ss_size >= room);
    kept.low = (uintptr_t)alternate.ss_sp + room;
    kept.high = (uintptr_t)alternate.ss_sp + alternate.ss_size;
    kept.on_alternate = alternate.ss_flags & SS_ONSTACK;
    if (alternate.ss_flags & SS_ONSTACK)
        return sp >= kept.low;
    return kept.on_own_stack &&
           (swvi_own_stack_holds(sp - room) || swvi_own_stack_learn(sp - room));
}

static bool had_room(uintptr_t sp)
{
    uintptr_t room = swvi_recovery->fault_room;
    if (sp >= kept.low - room && sp < kept.high)
        return kept.on_alternate && sp >= kept.low;
    return kept.on_own_stack && swvi_own_stack_holds(sp - room);
}

enum swvi_readiness swvi_recovery_confirm(void)
{
    kept.until_ns = 0;
    kept.epoch = swvi_recovery->epoch;
    if (!fault_has_room((uintptr_t)__builtin_frame_address(0)) ||
        lasting_handler(SIGSEGV) != swvi_recovery->on_sigsegv ||
        lasting_handler(SIGBUS) != swvi_recovery->on_sigbus)
        return ANSWER_NO;
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC_COARSE);
    kept.until_ns = now_ns ? now_ns + KEPT_NS : 0;
    return ANSWER_YES;
}

enum swvi_readiness swvi_recovery_ask(void)
{
    if (!swvi_recovery_is_on() || !faults_are_open())
        return ANSWER_NO;
    bool holds = kept.until_ns - swvi_clock_ns(CLOCK_MONOTONIC_COARSE) <= KEPT_NS &&
                 kept.until_ns && kept.epoch == swvi_recovery->epoch &&
                 had_room((uintptr_t)__builtin_frame_address(0));
    return holds ? ANSWER_KEPT : swvi_recovery_confirm();
}

void swvi_recovery_recheck(void)
{
    if (swvi_recovery_is_on() && lasting_handler(SIGSEGV) != swvi_recovery->on_sigsegv)
        swvi_recovery->epoch++;
}

/* EINVAL comes from a kernel or an emulator without seccomp; any other error, from a filter. */
bool swvi_thread_is_filtered(void)
{
    long mode = swvi_counted_call(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0);
    return mode != 0 && mode != -EINVAL;
}

int swv_fault_recovery_declare(void)
{
    uintptr_t on_sigsegv = lasting_handler(SIGSEGV);
    uintptr_t on_sigbus = lasting_handler(SIGBUS);
    if (!on_sigsegv || !on_sigbus)
        return -EINVAL;
    swvi_recovery->on_sigbus = on_sigbus;
    swvi_recovery->on_sigsegv = on_sigsegv;
    swvi_recovery->epoch++;
    return 0;
}

/* A signal that a process sent, or a warning of bad memory, may arrive at any instruction. */
static bool is_fault(int number, const siginfo_t *info)
{
    return info->si_code > 0 &&
           (number == SIGSEGV || (number == SIGBUS && info->si_code != BUS_MCEERR_AO));
}

bool swv_fault_recover(int number, const void *siginfo, void *ucontext)
{
    if (!siginfo || !ucontext || !is_fault(number, siginfo))
        return false;
    uintptr_t *pc = (uintptr_t *)swvi_context_pc(ucontext);
    if (*pc < (uintptr_t)swvi_recovery->copy || *pc >= (uintptr_t)swvi_recovery->copy_failed)
        return false;
    *pc = (uintptr_t)swvi_recovery->copy_failed;
    swvi_recovery->epoch++;
    return true;
}
