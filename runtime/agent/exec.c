/* Stands in front of the calls that start a program, to give it the agent if it can load that. */
#include <alloca.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/agent/environment.h"
#include "runtime/agent/launch.h"
#include "runtime/agent/next.h"
#include "runtime/signals/hooks.h"
#include "runtime/signals/system.h"

#define MAX_STACK_BYTES (16U * 1024)

DECLARE_NEXT(execve);
DECLARE_NEXT(execvpe);
DECLARE_NEXT(execveat);
DECLARE_NEXT(fexecve);
DECLARE_NEXT(posix_spawn);
DECLARE_NEXT(posix_spawnp);

/* Handlers and vfork children could not safely look these up. */
__attribute__((constructor)) static void find_next(void)
{
    (void)NEXT(execve), (void)NEXT(execvpe), (void)NEXT(execveat), (void)NEXT(fexecve);
    (void)NEXT(posix_spawn), (void)NEXT(posix_spawnp);
}

/* The arguments of any of those calls, but for the environment. */
struct call {
    enum {
        EXECVE,
        EXECVPE,
        EXECVEAT,
        FEXECVE,
        SPAWN,
        SPAWNP
    } kind;
    int fd, flags;
    const char *path;
    char *const *arguments;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int call_next(const struct call *call, char *const *environment)
{
    switch (call->kind) {
    case EXECVE:
        return NEXT(execve)(call->path, call->arguments, environment);
    case EXECVPE:
        return NEXT(execvpe)(call->path, call->arguments, environment);
    case EXECVEAT:
        return NEXT(execveat)(call->fd, call->path, call->arguments, environment, call->flags);
    case FEXECVE:
        return NEXT(fexecve)(call->fd, call->arguments, environment);
    default:
        return (call->kind == SPAWN ? NEXT(posix_spawn) : NEXT(posix_spawnp))(
            call->pid, call->path, call->actions, call->attributes, call->arguments, environment);
    }
}

static int make_call(const struct call *call, char *const *environment)
{
    uint64_t signals = swvi_signals_owner->before_exec();
    int result = call_next(call, environment);
    swvi_signals_owner->after_exec(signals);
    return result;
}

static bool allows_agent(const struct call *call)
{
    bool is_by_descriptor = (call->flags & AT_EMPTY_PATH) && call->path && !*call->path;
    struct swvi_launch launch = {
        .folder = call->kind == EXECVEAT || call->kind == FEXECVE ? call->fd : AT_FDCWD,
        .path = is_by_descriptor ? NULL : call->path,
        .is_searched = call->kind == EXECVPE || call->kind == SPAWNP,
        .actions = call->actions};
    return swvi_launch_allows_agent(&launch);
}

/*
 * The copy is on the stack, since a vfork child would leave any other memory behind in its parent.
 * One that is too large for a stack is made only if the program cannot run without it.
 */
static int start_program(const struct call *call, char *const *environment)
{
    bool with_agent = allows_agent(call);
    size_t size = swvi_environment_copy_size(environment, with_agent);
    if (size && size <= MAX_STACK_BYTES)
        return make_call(call, swvi_environment_copy(environment, with_agent, alloca(size)));
    long room = size && !with_agent ? SYSTEM(mmap, NULL, size, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS, -1)
                                    : -1;
    if (room < 0)
        return make_call(call, environment);
    int result = make_call(call, swvi_environment_copy(environment, false, (void *)room));
    SYSTEM(munmap, room, size);
    return result;
}

#pragma GCC visibility push(default)
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int execve(const char *path, char *const arguments[], char *const environment[])
{
    struct call call = {.kind = EXECVE, .path = path, .arguments = arguments};
    return start_program(&call, environment);
}

int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    struct call call = {.kind = EXECVPE, .path = file, .arguments = arguments};
    return start_program(&call, environment);
}

int execveat(int folder, const char *path, char *const arguments[], char *const environment[],
             int flags)
{
    struct call call = {
        .kind = EXECVEAT, .fd = folder, .flags = flags, .path = path, .arguments = arguments};
    return start_program(&call, environment);
}

int fexecve(int fd, char *const arguments[], char *const environment[])
{
    struct call call = {.kind = FEXECVE, .fd = fd, .arguments = arguments};
    return start_program(&call, environment);
}

int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

int execvp(const char *file, char *const arguments[])
{
    return execvpe(file, arguments, environ);
}

SWVI_DEFINE_EXEC_LIST(execl, execve, false)
SWVI_DEFINE_EXEC_LIST(execle, execve, true)
SWVI_DEFINE_EXEC_LIST(execlp, execvpe, false)

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const arguments[],
                char *const environment[])
{
    struct call call = {SPAWN, 0, 0, path, arguments, pid, actions, attributes};
    return start_program(&call, environment);
}

int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const arguments[],
                 char *const environment[])
{
    struct call call = {SPAWNP, 0, 0, file, arguments, pid, actions, attributes};
    return start_program(&call, environment);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#pragma GCC visibility pop
