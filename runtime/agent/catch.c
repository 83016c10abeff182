/* The object that `stackweave catch` preloads. It exports the hooks under libc's names. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "runtime/agent/environment.h"
#include "runtime/agent/protocol.h"
#include "runtime/agent/vms.h"
#include "runtime/crash/hooks.h"

#define EXPORT __attribute__((visibility("default")))

/* Other objects' constructors may call a hook before ours has run. */
static void find_next(void)
{
    for (struct swvi_hook *hook = swvi_hooks; !swvi_hooks[HOOK_COUNT - 1].next; hook++)
        hook->next = (void (*)(void))dlsym(RTLD_NEXT, hook->name);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument)
{
    find_next();
    return swvi_hook_pthread_create(thread, attributes, function, argument);
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    find_next();
    return swvi_hook_thrd_create(thread, function, argument);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    find_next();
    return swvi_hook_sigaction(number, action, old);
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    find_next();
    return swvi_hook_signal(number, handler);
}

EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    find_next();
    return swvi_hook___sysv_signal(number, handler);
}

EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    find_next();
    return swvi_hook_sigaltstack(stack, old);
}

EXPORT int signalfd(int fd, const sigset_t *set, int flags)
{
    find_next();
    return swvi_hook_signalfd(fd, set, flags);
}

EXPORT int sigwait(const sigset_t *set, int *number)
{
    find_next();
    return swvi_hook_sigwait(set, number);
}

EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    find_next();
    return swvi_hook_sigwaitinfo(set, info);
}

EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    find_next();
    return swvi_hook_sigtimedwait(set, info, timeout);
}

EXPORT int kill(pid_t pid, int number)
{
    find_next();
    return swvi_hook_kill(pid, number);
}

EXPORT void exit(int status)
{
    find_next();
    swvi_hook_exit(status);
    __builtin_unreachable();
}

EXPORT void _exit(int status)
{
    find_next();
    swvi_hook__exit(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status)
{
    find_next();
    swvi_hook__Exit(status);
    __builtin_unreachable();
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

__attribute__((constructor)) static void start(void)
{
    int saved = errno;
    find_next();
    swv_crash_options options = {.size = sizeof options};
    const char *given = secure_getenv(CATCH_VARIABLE);
    if (given) {
        int length = 0;
        sscanf(given, "%u,%d,%u,%n", &options.flags, &options.dump_signal, &options.timeout_ms,
               &length);
        options.path = length && given[length] ? given + length : NULL;
        swvi_environment_remember(CATCH_VARIABLE "=", given);
    }
    int error = swvi_crash_owner->install(&options, true);
    if (error)
        dprintf(STDERR_FILENO, "stackweave: crashes will not be reported: %s\n", strerror(-error));
    swvi_agent_attach_vms_for_reports();
    errno = saved;
}
