/* Each hook takes a call of the host's to the copy that owns signals. */
#include "runtime/signals/hooks.h"

#include <errno.h>
#include <time.h>

#include "runtime/crash/service.h"
#include "runtime/sampler/service.h"

#define DESCRIBE(result, name, parameters, arguments) \
    {#name, (void (*)(void))swvi_hook_##name, NULL},
struct swvi_hook swvi_hooks[HOOK_COUNT] = {SWVI_ALL_HOOKS(DESCRIBE)};

#define NEXT(name) SWVI_NEXT_OF(name)

int swvi_hook_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                             void *(*start)(void *), void *user)
{
    return swvi_signals_owner->create_thread(NEXT(pthread_create), thread, attributes, start, user);
}

int swvi_hook_thrd_create(thrd_t *thread, thrd_start_t start, void *user)
{
    return swvi_signals_owner->create_c11_thread(NEXT(thrd_create), thread, start, user);
}

int swvi_hook_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return swvi_signals_owner->set_action(NEXT(sigaction), number, action, old);
}

sighandler_t swvi_hook_signal(int number, sighandler_t handler)
{
    return swvi_signals_owner->set_handler(NEXT(signal), number, handler, SA_RESTART);
}

/* What `signal` means in a program built as strict ISO C. */
sighandler_t swvi_hook___sysv_signal(int number, sighandler_t handler)
{
    return swvi_signals_owner->set_handler(NEXT(__sysv_signal), number, handler,
                                           SA_RESETHAND | SA_NODEFER);
}

sighandler_t swvi_hook_bsd_signal(int number, sighandler_t handler)
{
    return swvi_hook_signal(number, handler);
}

sighandler_t swvi_hook_sysv_signal(int number, sighandler_t handler)
{
    return swvi_hook___sysv_signal(number, handler);
}

/* As System V has it: SIG_HOLD blocks the signal, and anything else sets it and unblocks it. */
sighandler_t swvi_hook_sigset(int number, sighandler_t handler)
{
    struct sigaction action = {.sa_handler = handler}, old;
    sigset_t one, mask;
    sigemptyset(&one);
    if (sigaddset(&one, number) ||
        swvi_hook_sigaction(number, handler == SIG_HOLD ? NULL : &action, &old) ||
        swvi_hook_sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &one, &mask))
        return SIG_ERR;
    return sigismember(&mask, number) ? SIG_HOLD : old.sa_handler;
}

int swvi_hook_sigaltstack(const stack_t *stack, stack_t *old)
{
    return swvi_signals_owner->set_altstack(NEXT(sigaltstack), stack, old);
}

int swvi_hook_sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return swvi_signals_owner->set_mask(NEXT(sigprocmask), how, set, old);
}

int swvi_hook_pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return swvi_signals_owner->set_mask(NEXT(pthread_sigmask), how, set, old);
}

int swvi_hook_signalfd(int fd, const sigset_t *set, int flags)
{
    swvi_signals_owner->before_wait(set);
    return NEXT(signalfd)(fd, set, flags);
}

int swvi_hook_sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    return swvi_signals_owner->wait(NEXT(sigtimedwait), set, info, timeout);
}

int swvi_hook_sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return swvi_hook_sigtimedwait(set, info, NULL);
}

/* Only the details of a SIGURG tell whether it is ours, and sigwait gives none. */
int swvi_hook_sigwait(const sigset_t *set, int *number)
{
    swvi_signals_owner->before_wait(set);
    if (sigismember(set, SIGURG) != 1)
        return NEXT(sigwait)(set, number);
    int result;
    do
        result = swvi_hook_sigwaitinfo(set, NULL);
    while (result < 0 && errno == EINTR);
    if (result < 0)
        return errno;
    *number = result;
    return 0;
}

/* A signal of ours that ends such a wait was pending before it began, so no time has passed. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own */
#define RESTART_IF_ENDED_BY_US(type, name, parameters, arguments)                     \
    type swvi_hook_##name parameters                                                  \
    {                                                                                 \
        if (!mask)                                                                    \
            return NEXT(name) arguments;                                              \
        for (int saved_errno = errno;; errno = saved_errno) {                         \
            swvi_signals_owner->before_masked_wait(mask);                             \
            int result = NEXT(name) arguments;                                        \
            if (!swvi_signals_owner->ended_a_wait() || result >= 0 || errno != EINTR) \
                return result;                                                        \
        }                                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
SWVI_MASKED_WAITS(RESTART_IF_ENDED_BY_US)

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own */
#define ANNOUNCE_JUMP(type, name, parameters, arguments)            \
    type swvi_hook_##name parameters                                \
    {                                                               \
        if (target->__mask_was_saved)                               \
            swvi_signals_owner->before_jump(&target->__saved_mask); \
        NEXT(name) arguments;                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
SWVI_JUMPS(ANNOUNCE_JUMP)

/* The id of a thread's CPU clock holds the thread's own id, inverted, above three bits. */
static pid_t id_of(pthread_t thread)
{
    clockid_t clock;
    return pthread_getcpuclockid(thread, &clock) ? 0 : ~(clock >> 3);
}

static int send_by_handle(void *thread)
{
    return NEXT(pthread_kill)(*(pthread_t *)thread, SIGURG);
}

int swvi_hook_pthread_kill(pthread_t thread, int number)
{
    if (number != SIGURG)
        return NEXT(pthread_kill)(thread, number);
    return swvi_signals_owner->send_sigurg(id_of(thread), NULL, send_by_handle, &thread);
}

struct queueing {
    pthread_t thread;
    union sigval value;
};

static int send_with_value(void *call)
{
    const struct queueing *queueing = call;
    return NEXT(pthread_sigqueue)(queueing->thread, SIGURG, queueing->value);
}

int swvi_hook_pthread_sigqueue(pthread_t thread, int number, const union sigval value)
{
    if (number != SIGURG)
        return NEXT(pthread_sigqueue)(thread, number, value);
    return swvi_signals_owner->send_sigurg(id_of(thread), &value, send_with_value,
                                           &(struct queueing){thread, value});
}

static int send_by_ids(void *ids)
{
    return NEXT(tgkill)(((pid_t *)ids)[0], ((pid_t *)ids)[1], SIGURG);
}

int swvi_hook_tgkill(pid_t pid, pid_t tid, int number)
{
    if (number != SIGURG)
        return NEXT(tgkill)(pid, tid, number);
    return swvi_signals_owner->send_sigurg(tid, NULL, send_by_ids, (pid_t[]){pid, tid});
}

int swvi_hook_kill(pid_t pid, int number)
{
    swvi_signals_owner->before_kill(pid, number);
    return NEXT(kill)(pid, number);
}

int swvi_hook_chroot(const char *path)
{
    swvi_crash_owner->before_chroot();
    return NEXT(chroot)(path);
}

/* Returns the result of a call that is made while the wall clock's threads are gone. */
#define RETURN_FROM_ALONE(only_if_rights_differ, call)                  \
    do {                                                                \
        if (!swvi_sampler_service()->step_aside(only_if_rights_differ)) \
            return call;                                                \
        int result = call;                                              \
        swvi_sampler_service()->step_back(true);                        \
        return result;                                                  \
    } while (0)

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own */
#define CALL_ALONE(type, name, parameters, arguments)  \
    type swvi_hook_##name parameters                   \
    {                                                  \
        RETURN_FROM_ALONE(true, NEXT(name) arguments); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
SWVI_CHANGES_OF_GROUP(CALL_ALONE)

/* No thread of ours is to keep a capability that the host gives up. */
int swvi_hook_capset(void *header, const void *data)
{
    RETURN_FROM_ALONE(false, NEXT(capset)(header, data));
}

int swvi_hook_setns(int fd, int kind)
{
    if (kind == CLONE_NEWNET || kind == CLONE_NEWUTS || kind == CLONE_NEWIPC)
        return NEXT(setns)(fd, kind);
    RETURN_FROM_ALONE(false, NEXT(setns)(fd, kind));
}

int swvi_hook_unshare(int flags)
{
    if (!(flags & UNSHARE_ALONE))
        return NEXT(unshare)(flags);
    RETURN_FROM_ALONE(false, NEXT(unshare)(flags));
}

int swvi_hook_setuid(uid_t user)
{
    swvi_crash_owner->before_setuid(user);
    RETURN_FROM_ALONE(true, NEXT(setuid)(user));
}

int swvi_hook_seteuid(uid_t user)
{
    swvi_crash_owner->before_setuid(user);
    RETURN_FROM_ALONE(true, NEXT(seteuid)(user));
}

int swvi_hook_setreuid(uid_t real, uid_t effective)
{
    swvi_crash_owner->before_setuid(effective);
    RETURN_FROM_ALONE(true, NEXT(setreuid)(real, effective));
}

int swvi_hook_setresuid(uid_t real, uid_t effective, uid_t saved)
{
    swvi_crash_owner->before_setuid(effective);
    RETURN_FROM_ALONE(true, NEXT(setresuid)(real, effective, saved));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own */
#define ANNOUNCE_EXIT(type, name, parameters, arguments) \
    type swvi_hook_##name parameters                     \
    {                                                    \
        swvi_signals_owner->before_exit();               \
        NEXT(name) arguments;                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
SWVI_EXITS(ANNOUNCE_EXIT)
