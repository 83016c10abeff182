#include "runtime/crash/hooks.h"

#define DESCRIBE(name) {#name, (void (*)(void))swvi_hook_##name, NULL},
struct swvi_hook swvi_hooks[HOOK_COUNT] = {SWVI_HOOKS(DESCRIBE)};

#define NEXT(name) ((__typeof__(name) *)swvi_hooks[HOOK_##name].next)

int swvi_hook_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                             void *(*start)(void *), void *argument)
{
    return swvi_crash_owner->create_thread(NEXT(pthread_create), thread, attributes, start,
                                           argument);
}

int swvi_hook_thrd_create(thrd_t *thread, thrd_start_t start, void *argument)
{
    return swvi_crash_owner->create_c11_thread(NEXT(thrd_create), thread, start, argument);
}

int swvi_hook_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return swvi_crash_owner->set_action(NEXT(sigaction), number, action, old);
}

sighandler_t swvi_hook_signal(int number, sighandler_t handler)
{
    return swvi_crash_owner->set_handler(NEXT(signal), number, handler);
}

/* What `signal` means in a program built as strict ISO C. */
sighandler_t swvi_hook___sysv_signal(int number, sighandler_t handler)
{
    return swvi_crash_owner->set_handler(NEXT(__sysv_signal), number, handler);
}

int swvi_hook_sigaltstack(const stack_t *stack, stack_t *old)
{
    return swvi_crash_owner->set_altstack(NEXT(sigaltstack), stack, old);
}

int swvi_hook_signalfd(int fd, const sigset_t *set, int flags)
{
    swvi_crash_owner->before_wait(set);
    return NEXT(signalfd)(fd, set, flags);
}

int swvi_hook_sigwait(const sigset_t *set, int *number)
{
    swvi_crash_owner->before_wait(set);
    return NEXT(sigwait)(set, number);
}

int swvi_hook_sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    swvi_crash_owner->before_wait(set);
    return NEXT(sigwaitinfo)(set, info);
}

int swvi_hook_sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    swvi_crash_owner->before_wait(set);
    return NEXT(sigtimedwait)(set, info, timeout);
}

int swvi_hook_kill(pid_t pid, int number)
{
    swvi_crash_owner->before_kill(pid, number);
    return NEXT(kill)(pid, number);
}

void swvi_hook_exit(int status)
{
    swvi_crash_owner->before_exit();
    NEXT(exit)(status);
    __builtin_unreachable();
}

void swvi_hook__exit(int status)
{
    swvi_crash_owner->before_exit();
    NEXT(_exit)(status);
    __builtin_unreachable();
}

void swvi_hook__Exit(int status)
{
    swvi_crash_owner->before_exit();
    NEXT(_Exit)(status);
    __builtin_unreachable();
}
