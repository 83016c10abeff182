#include "runtime/agent/sandbox.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arch.h"
#include "base/probe.h"
#include "runtime/agent/agent.h"
#include "runtime/agent/environment.h"
#include "runtime/agent/next.h"
#include "runtime/sampler/service.h"
#include "runtime/signals/hooks.h"

static _Atomic bool is_entered, reaches_agent, forbids_all;

DECLARE_NEXT(prctl);
DECLARE_NEXT(syscall);

/* Allocators make these calls while they start, so they cannot be looked up on first use. */
__attribute__((constructor)) static void find_next(void)
{
    (void)NEXT(prctl), (void)NEXT(syscall);
}

bool swvi_sandbox_is_entered(void)
{
    return is_entered;
}

bool swvi_sandbox_reaches_agent(void)
{
    return reaches_agent;
}

static long call_kernel(long number, long a, long b, long c, long d, long e, long f)
{
    if (next_syscall)
        return NEXT(syscall)(number, a, b, c, d, e, f);
    long result = swvi_syscall(number, a, b, c, d, e, f);
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

static bool installs_filter(long number, long operation)
{
    return (number == SYS_prctl && (int)operation == PR_SET_SECCOMP) ||
           (number == SYS_seccomp && (unsigned)operation <= SECCOMP_SET_MODE_FILTER);
}

static bool is_readable(const void *start, size_t size)
{
    return size && swvi_probe((uintptr_t)start) && swvi_probe((uintptr_t)start + size - 1);
}

static bool can_be_read(const struct sock_fprog *filter)
{
    return filter && is_readable(filter, sizeof *filter) &&
           is_readable(filter->filter, filter->len * sizeof *filter->filter);
}

/* A call that is bound to fail rules nothing out. */
static enum swvi_work work_allowed_after(long number, long a, long b,
                                         const struct sock_fprog *filter)
{
    bool is_strict =
        number == SYS_prctl ? b == SECCOMP_MODE_STRICT : (unsigned)a == SECCOMP_SET_MODE_STRICT;
    if (is_strict)
        return number == SYS_seccomp && (unsigned)b ? WORK_PROCESSES : WORK_NONE;
    return can_be_read(filter) ? swvi_filter_allows(filter) : WORK_PROCESSES;
}

/* The wall clock's threads end for good if the filter might kill for one of their calls. */
static void spare_watcher(enum swvi_work allowed, const struct sock_fprog *filter)
{
    bool may_stay =
        allowed == WORK_PROCESSES && (!can_be_read(filter) || swvi_filter_allows_watcher(filter));
    if (!may_stay && swvi_sampler_service()->step_aside(false))
        swvi_sampler_service()->step_back(false);
}

/* As the hooks of these calls do, for a host that makes them through `syscall`. */
static bool must_be_alone(long number, long flags)
{
    return number == SYS_setns || number == SYS_capset ||
           (number == SYS_unshare && flags & UNSHARE_ALONE);
}

/* Libraries also make these calls with bad arguments, to learn what the kernel can do. */
static long install_filter(long number, long a, long b, long c, long d, long e)
{
    if (!is_entered)
        reaches_agent = swvi_environment_reaches_agent();
    if (!forbids_all) {
        enum swvi_work allowed = work_allowed_after(number, a, b, (const struct sock_fprog *)c);
        forbids_all = allowed == WORK_NONE;
        spare_watcher(allowed, (const struct sock_fprog *)c);
        if (!swvi_agent_before_filter(allowed))
            reaches_agent = false;
    }
    long result = call_kernel(number, a, b, c, d, e, 0);
    if (result >= 0)
        is_entered = true;
    return result;
}

static long run_program(long number, long a, long b, long c, long d, long e)
{
    uint64_t signals = swvi_signals_owner->before_exec();
    long result = call_kernel(number, a, b, c, d, e, 0);
    swvi_signals_owner->after_exec(signals);
    return result;
}

#pragma GCC visibility push(default)
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int prctl(int option, ...)
{
    va_list rest;
    va_start(rest, option);
    long b = va_arg(rest, long), c = va_arg(rest, long), d = va_arg(rest, long),
         e = va_arg(rest, long);
    va_end(rest);
    if (installs_filter(SYS_prctl, option))
        return (int)install_filter(SYS_prctl, option, b, c, d, e);
    return next_prctl ? NEXT(prctl)(option, b, c, d, e)
                      : (int)call_kernel(SYS_prctl, option, b, c, d, e, 0);
}

long syscall(long number, ...)
{
    va_list rest;
    va_start(rest, number);
    long a = va_arg(rest, long), b = va_arg(rest, long), c = va_arg(rest, long),
         d = va_arg(rest, long), e = va_arg(rest, long), f = va_arg(rest, long);
    va_end(rest);
    if (installs_filter(number, a))
        return install_filter(number, a, b, c, d, e);
    if (number == SYS_execve || number == SYS_execveat)
        return run_program(number, a, b, c, d, e);
    if (!must_be_alone(number, a) || !swvi_sampler_service()->step_aside(false))
        return call_kernel(number, a, b, c, d, e, f);
    long result = call_kernel(number, a, b, c, d, e, f);
    swvi_sampler_service()->step_back(true);
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#pragma GCC visibility pop
