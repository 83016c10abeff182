/*
 * system and popen. The C library runs their shell by a call that we cannot stand in front of, and
 * with the host's own environment. That is left to it whenever the environment is as we need it.
 */
#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/agent/environment.h"
#include "runtime/agent/launch.h"
#include "runtime/agent/next.h"
#include "runtime/signals/service.h"

DECLARE_NEXT(system);
DECLARE_NEXT(popen);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* for the rest */
static unsigned waiting_threads;                          /* in run_shell */
static struct sigaction on_interrupt, on_quit;            /* the host's, while threads wait */

/*
 * What stands in for `environ` during popen. Another thread may go on reading it afterwards, so it
 * is never freed; and it changes only after the host has changed its environment.
 */
static _Atomic(char **) stand_in;
static size_t stand_in_size;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void guard_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

static void prepare_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
}

static bool shell_allows_agent(void)
{
    return swvi_launch_allows_agent(
        &(struct swvi_launch){.folder = AT_FDCWD, .path = _PATH_BSHELL});
}

static bool environment_must_change(bool with_agent)
{
    char **now = environ;
    return (now && now == stand_in) || swvi_environment_copy_size(now, with_agent);
}

/* Gives the signals that the shell is to have as by default. */
static void begin_ignoring_keyboard(sigset_t *defaults)
{
    struct sigaction ignore = {.sa_handler = SIG_IGN};
    if (waiting_threads++ == 0) {
        sigaction(SIGINT, &ignore, &on_interrupt);
        sigaction(SIGQUIT, &ignore, &on_quit);
    }
    sigemptyset(defaults);
    if (on_interrupt.sa_handler != SIG_IGN)
        sigaddset(defaults, SIGINT);
    if (on_quit.sa_handler != SIG_IGN)
        sigaddset(defaults, SIGQUIT);
}

static void end_ignoring_keyboard(void)
{
    lock();
    if (--waiting_threads == 0) {
        sigaction(SIGINT, &on_interrupt, NULL);
        sigaction(SIGQUIT, &on_quit, NULL);
    }
    unlock();
}

/* posix_spawn here is our own, which sees to the environment. Returns 0 or an errno value. */
static int spawn_shell(pid_t *shell, const char *command, const sigset_t *mask)
{
    sigset_t defaults;
    posix_spawnattr_t attributes;
    lock();
    begin_ignoring_keyboard(&defaults);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    char *const arguments[] = {"sh", "-c", (char *)command, NULL};
    int error = posix_spawn(shell, _PATH_BSHELL, NULL, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    unlock();
    return error;
}

static void on_cancel(void *shell)
{
    kill(*(pid_t *)shell, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(*(pid_t *)shell, NULL, 0));
    end_ignoring_keyboard();
}

static int wait_for_shell(pid_t shell)
{
    int status;
    pthread_cleanup_push(on_cancel, &shell);
    if (TEMP_FAILURE_RETRY(waitpid(shell, &status, 0)) != shell)
        status = -1;
    pthread_cleanup_pop(0);
    return status;
}

/* system as POSIX has it. It waits for long, so a stand-in would miss other threads' changes. */
static int run_shell(const char *command)
{
    sigset_t children, mask;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &children, &mask);
    prepare_lock();
    pid_t shell;
    int error = spawn_shell(&shell, command, &mask);
    int status = error ? W_EXITCODE(127, 0) : wait_for_shell(shell);
    error = error ? error : errno;
    end_ignoring_keyboard();
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = error;
    return status;
}

static int libc_system(const char *command)
{
    uint64_t signals = swvi_signals_owner->before_exec();
    int status = NEXT(system)(command);
    swvi_signals_owner->after_exec(signals);
    return status;
}

static FILE *libc_popen(const char *command, const char *mode)
{
    uint64_t signals = swvi_signals_owner->before_exec();
    FILE *stream = NEXT(popen)(command, mode);
    swvi_signals_owner->after_exec(signals);
    return stream;
}

/* The C library's popen must make the stream, since only then does fclose wait for the shell. */
static FILE *open_with_stand_in(const char *command, const char *mode, bool with_agent)
{
    char **own = environ;
    size_t size = swvi_environment_copy_size(own, with_agent);
    char **larger = size > stand_in_size ? malloc(2 * size) : NULL;
    if (larger) {
        stand_in = larger;
        stand_in_size = 2 * size;
    }
    if (size && size <= stand_in_size)
        __atomic_store_n(&environ, swvi_environment_copy(own, with_agent, stand_in),
                         __ATOMIC_RELEASE);
    FILE *stream = libc_popen(command, mode);
    if (environ == stand_in)
        environ = own;
    return stream;
}

#pragma GCC visibility push(default)
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int system(const char *command)
{
    if (!environment_must_change(shell_allows_agent()))
        return libc_system(command);
    return command ? run_shell(command) : run_shell("exit 0") == 0;
}

FILE *popen(const char *command, const char *mode)
{
    bool with_agent = shell_allows_agent();
    if (!environment_must_change(with_agent))
        return libc_popen(command, mode);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    prepare_lock();
    lock();
    FILE *stream = open_with_stand_in(command, mode, with_agent);
    unlock();
    pthread_setcancelstate(cancel_state, NULL);
    return stream;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#pragma GCC visibility pop
