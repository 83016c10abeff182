/* Follows a host that runs a program with an environment of its own making. */
#include <alloca.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include "runtime/agent/environment.h"
#include "runtime/agent/next.h"

DECLARE_NEXT(execve);
DECLARE_NEXT(execvpe);
DECLARE_NEXT(execveat);
DECLARE_NEXT(fexecve);
DECLARE_NEXT(posix_spawn);
DECLARE_NEXT(posix_spawnp);
DECLARE_NEXT(system);
DECLARE_NEXT(popen);

/* Handlers and vfork children could not safely look these up. */
__attribute__((constructor)) static void find_next(void)
{
    (void)NEXT(execve), (void)NEXT(execvpe), (void)NEXT(execveat), (void)NEXT(fexecve);
    (void)NEXT(posix_spawn), (void)NEXT(posix_spawnp);
}

/* A macro, since the copy must live in the caller's frame: this may be a vfork child. */
#define REPAIR(environment)                                                     \
    do {                                                                        \
        size_t size = swvi_environment_repair_size(environment);                \
        if (size)                                                               \
            (environment) = swvi_environment_repair(environment, alloca(size)); \
    } while (0)

/*
 * system and popen take the host's own environment, which we can exchange for the call only if no
 * other thread may be using it. Returns the copy that stands in for it, or NULL.
 */
static char **exchange_environment(void)
{
    size_t size = __libc_single_threaded ? swvi_environment_repair_size(environ) : 0;
    void *room = size ? malloc(size) : NULL;
    if (room)
        environ = swvi_environment_repair(environ, room);
    return room;
}

static void restore_environment(char **copy, char **own)
{
    if (!copy || environ != copy)
        return;
    environ = own;
    free(copy);
}

#pragma GCC visibility push(default)
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int execve(const char *path, char *const arguments[], char *const environment[])
{
    REPAIR(environment);
    return NEXT(execve)(path, arguments, environment);
}

int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    REPAIR(environment);
    return NEXT(execvpe)(file, arguments, environment);
}

int execveat(int folder, const char *path, char *const arguments[], char *const environment[],
             int flags)
{
    REPAIR(environment);
    return NEXT(execveat)(folder, path, arguments, environment, flags);
}

int fexecve(int fd, char *const arguments[], char *const environment[])
{
    REPAIR(environment);
    return NEXT(fexecve)(fd, arguments, environment);
}

int system(const char *command)
{
    char **own = environ, **copy = exchange_environment();
    int status = NEXT(system)(command);
    restore_environment(copy, own);
    return status;
}

FILE *popen(const char *command, const char *mode)
{
    char **own = environ, **copy = exchange_environment();
    FILE *stream = NEXT(popen)(command, mode);
    restore_environment(copy, own);
    return stream;
}

int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

int execvp(const char *file, char *const arguments[])
{
    return execvpe(file, arguments, environ);
}

static int exec_list(__typeof__(&execve) exec, const char *file, const char *first, va_list rest,
                     bool ends_with_environment)
{
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **arguments = alloca(count * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(file, arguments, ends_with_environment ? va_arg(rest, char **) : environ);
}

int execl(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execve, path, first, rest, false);
    va_end(rest);
    return result;
}

int execle(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execve, path, first, rest, true);
    va_end(rest);
    return result;
}

int execlp(const char *file, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execvpe, file, first, rest, false);
    va_end(rest);
    return result;
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const arguments[],
                char *const environment[])
{
    REPAIR(environment);
    return NEXT(posix_spawn)(pid, path, actions, attributes, arguments, environment);
}

int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const arguments[],
                 char *const environment[])
{
    REPAIR(environment);
    return NEXT(posix_spawnp)(pid, file, actions, attributes, arguments, environment);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#pragma GCC visibility pop
