/*
 * The calls of libc that the owner of signals must see. The agent exports the hooks under libc's
 * names. In a host that links us, they are written into the import tables of the loaded objects.
 */
#ifndef SWV_RUNTIME_SIGNALS_HOOKS_H
#define SWV_RUNTIME_SIGNALS_HOOKS_H

#include <poll.h>
#include <sched.h>
#include <setjmp.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "runtime/signals/service.h"

/* X(result, name, (parameters), (arguments)) */
/* clang-format off */
#define SWVI_HOOKS(X)                                                                              \
    X(int, pthread_create,                                                                         \
      (pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *user),   \
      (thread, attributes, start, user))                                                           \
    X(int, thrd_create, (thrd_t *thread, thrd_start_t start, void *user), (thread, start, user))   \
    X(int, sigaction, (int number, const struct sigaction *action, struct sigaction *old),         \
      (number, action, old))                                                                       \
    X(sighandler_t, signal, (int number, sighandler_t handler), (number, handler))                 \
    X(sighandler_t, bsd_signal, (int number, sighandler_t handler), (number, handler))             \
    X(sighandler_t, sysv_signal, (int number, sighandler_t handler), (number, handler))            \
    X(sighandler_t, sigset, (int number, sighandler_t handler), (number, handler))                 \
    X(sighandler_t, __sysv_signal, (int number, sighandler_t handler), (number, handler))          \
    X(int, sigaltstack, (const stack_t *stack, stack_t *old), (stack, old))                        \
    X(int, sigprocmask, (int how, const sigset_t *set, sigset_t *old), (how, set, old))            \
    X(int, pthread_sigmask, (int how, const sigset_t *set, sigset_t *old), (how, set, old))        \
    X(int, signalfd, (int fd, const sigset_t *set, int flags), (fd, set, flags))                   \
    X(int, sigwait, (const sigset_t *set, int *number), (set, number))                             \
    X(int, sigwaitinfo, (const sigset_t *set, siginfo_t *info), (set, info))                       \
    X(int, sigtimedwait, (const sigset_t *set, siginfo_t *info, const struct timespec *timeout),   \
      (set, info, timeout))                                                                        \
    SWVI_MASKED_WAITS(X)                                                                           \
    X(int, pthread_kill, (pthread_t thread, int number), (thread, number))                         \
    X(int, pthread_sigqueue, (pthread_t thread, int number, const union sigval value),             \
      (thread, number, value))                                                                     \
    X(int, tgkill, (pid_t pid, pid_t tid, int number), (pid, tid, number))                         \
    X(int, kill, (pid_t pid, int number), (pid, number))                                           \
    SWVI_JUMPS(X)                                                                                  \
    SWVI_CONFINEMENTS(X)                                                                           \
    SWVI_CHANGES_OF_GROUP(X)                                                                       \
    X(int, capset, (void *header, const void *data), (header, data))                               \
    X(int, setns, (int fd, int kind), (fd, kind))                                                  \
    X(int, unshare, (int flags), (flags))                                                          \
    SWVI_EXITS(X)

/* The calls that open signals for as long as they wait. */
#define SWVI_MASKED_WAITS(X)                                                                       \
    X(int, sigsuspend, (const sigset_t *mask), (mask))                                             \
    X(int, ppoll,                                                                                  \
      (struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask),    \
      (fds, count, timeout, mask))                                                                 \
    X(int, __ppoll_chk,                                                                            \
      (struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask,     \
       size_t size),                                                                               \
      (fds, count, timeout, mask, size))                                                           \
    X(int, pselect,                                                                                \
      (int count, fd_set *in, fd_set *out, fd_set *urgent, const struct timespec *timeout,         \
       const sigset_t *mask),                                                                      \
      (count, in, out, urgent, timeout, mask))                                                     \
    X(int, epoll_pwait,                                                                            \
      (int fd, struct epoll_event *events, int count, int timeout, const sigset_t *mask),          \
      (fd, events, count, timeout, mask))                                                          \
    X(int, epoll_pwait2,                                                                           \
      (int fd, struct epoll_event *events, int count, const struct timespec *timeout,              \
       const sigset_t *mask),                                                                      \
      (fd, events, count, timeout, mask))

/* The second is what a fortified program calls for the first. */
#define SWVI_JUMPS(X)                                                                              \
    X(void, siglongjmp, (sigjmp_buf target, int value), (target, value))                           \
    X(void, __longjmp_chk, (sigjmp_buf target, int value), (target, value))

/* The calls by which a host gives up what a crash report needs. */
#define SWVI_CONFINEMENTS(X)                                                                       \
    X(int, chroot, (const char *path), (path))                                                     \
    X(int, setuid, (uid_t user), (user))                                                           \
    X(int, seteuid, (uid_t user), (user))                                                          \
    X(int, setreuid, (uid_t real, uid_t effective), (real, effective))                             \
    X(int, setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))

/*
 * The C library repeats each of these in every thread, and aborts if it fails in one that lacks a
 * capability of the caller's. So the wall clock's threads may have to step aside for them.
 */
#define SWVI_CHANGES_OF_GROUP(X)                                                                   \
    X(int, setgid, (gid_t group), (group))                                                         \
    X(int, setegid, (gid_t group), (group))                                                        \
    X(int, setregid, (gid_t real, gid_t effective), (real, effective))                             \
    X(int, setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))        \
    X(int, setgroups, (size_t count, const gid_t *groups), (count, groups))                        \
    X(int, initgroups, (const char *user, gid_t group), (user, group))

/* The flags of unshare that the kernel refuses to a process with several threads. */
#define UNSHARE_ALONE (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM)

/* Not marked as never returning, so that they end in tail calls and leave no frame of ours. */
#define SWVI_EXITS(X)                      \
    X(void, exit, (int status), (status))  \
    X(void, _exit, (int status), (status)) \
    X(void, _Exit, (int status), (status))

/* The agent has its own definitions of the rest, so these are only for import tables. */
#define SWVI_ALL_HOOKS(X)                                                                          \
    SWVI_HOOKS(X)                                                                                  \
    SWVI_EXECS(X)                                                                                  \
    X(int, execl, (const char *path, const char *first, ...), ())                                  \
    X(int, execle, (const char *path, const char *first, ...), ())                                 \
    X(int, execlp, (const char *path, const char *first, ...), ())

#define SWVI_SPAWN_PARAMETERS                                                                      \
    (pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,                      \
     const posix_spawnattr_t *attributes, char *const *words, char *const *env)

#define SWVI_EXECS(X)                                                                              \
    X(int, execv, (const char *path, char *const *words), (path, words))                           \
    X(int, execvp, (const char *path, char *const *words), (path, words))                          \
    X(int, execve, (const char *path, char *const *words, char *const *env), (path, words, env))   \
    X(int, execvpe, (const char *path, char *const *words, char *const *env), (path, words, env))  \
    X(int, fexecve, (int fd, char *const *words, char *const *env), (fd, words, env))              \
    X(int, execveat, (int fd, const char *path, char *const *words, char *const *env, int flags),  \
      (fd, path, words, env, flags))                                                               \
    X(int, posix_spawn, SWVI_SPAWN_PARAMETERS, (pid, path, actions, attributes, words, env))       \
    X(int, posix_spawnp, SWVI_SPAWN_PARAMETERS, (pid, path, actions, attributes, words, env))      \
    X(int, system, (const char *command), (command))                                               \
    X(FILE *, popen, (const char *command, const char *mode), (command, mode))
/* clang-format on */

#define SWVI_DECLARE_HOOK(result, name, parameters, arguments) result swvi_hook_##name parameters;
SWVI_ALL_HOOKS(SWVI_DECLARE_HOOK)

struct swvi_hook {
    const char *name;
    void (*hook)(void);
    void (*next)(void); /* what it passes the call to; NULL until it is looked up */
};

#define SWVI_NUMBER_HOOK(result, name, parameters, arguments) HOOK_##name,
enum {
    SWVI_ALL_HOOKS(SWVI_NUMBER_HOOK) HOOK_COUNT
};

extern struct swvi_hook swvi_hooks[HOOK_COUNT];

#define SWVI_NEXT_OF(name) ((__typeof__(swvi_hook_##name) *)swvi_hooks[HOOK_##name].next)

/* Makes execl, execle or execlp from a function that takes the arguments as an array. */
typedef int swvi_execve_fn(const char *path, char *const *arguments, char *const *environment);
int swvi_exec_list(swvi_execve_fn *exec, const char *file, const char *first, va_list rest,
                   bool ends_with_environment);

#define SWVI_DEFINE_EXEC_LIST(name, exec, ends_with_environment)                     \
    int name(const char *path, const char *first, ...)                               \
    {                                                                                \
        va_list rest;                                                                \
        va_start(rest, first);                                                       \
        int result = swvi_exec_list(exec, path, first, rest, ends_with_environment); \
        va_end(rest);                                                                \
        return result;                                                               \
    }

/* Looks up what each hook passes its call to: by `find`, or as the program's own imports are. */
void swvi_hooks_point_at(void *(*find)(const char *name));
void swvi_hooks_prepare(void);

/* Points the imports of the objects loaded so far at the hooks. False in a static program. */
bool swvi_hooks_rebind(void);

/* The same for SWVI_MASKED_WAITS alone. */
void swvi_hooks_rebind_masked_waits(void);

/* The same for the object at this address and these hooks, but for imports that others define. */
void swvi_hooks_rebind_one(uintptr_t address, const struct swvi_hook *hooks, size_t count);

/* For hooks that find their own `next`: redirects each import that has a definition anywhere. */
void swvi_hooks_rebind_defined(uintptr_t address, const struct swvi_hook *hooks, size_t count);

#endif
