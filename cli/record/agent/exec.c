/*
 * Follows a host that runs a program with an environment of its own making, by putting our two
 * variables back. These calls may come from a vfork child, so they allocate only on the stack.
 */
#include <alloca.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/record/agent/agent.h"
#include "cli/record/protocol.h"

#define PRELOAD_PREFIX "LD_PRELOAD="
#define INVITATION_PREFIX INVITATION_VARIABLE "="
#define MAX_REPAIR_BYTES (16U * 1024) /* of the caller's stack */

DECLARE_NEXT(execve);
DECLARE_NEXT(execvpe);
DECLARE_NEXT(execveat);
DECLARE_NEXT(fexecve);
DECLARE_NEXT(posix_spawn);
DECLARE_NEXT(posix_spawnp);
DECLARE_NEXT(system);
DECLARE_NEXT(popen);

static char invitation_entry[sizeof INVITATION_PREFIX + 2 * sizeof(struct swvi_invitation)];
static const char *agent_path;

void swvi_agent_exec_init(void)
{
    (void)NEXT(execve), (void)NEXT(execvpe), (void)NEXT(execveat), (void)NEXT(fexecve);
    (void)NEXT(posix_spawn), (void)NEXT(posix_spawnp);
}

void swvi_agent_remember(const char *invitation)
{
    Dl_info self;
    snprintf(invitation_entry, sizeof invitation_entry, INVITATION_PREFIX "%s", invitation);
    if (dladdr(&agent_path, &self) && !strpbrk(self.dli_fname, " :"))
        agent_path = self.dli_fname;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

struct survey {
    size_t count;
    const char *preload;
    bool invited, preloaded;
};

static struct survey survey(char *const *environment)
{
    struct survey found = {.preload = ""};
    for (; environment && environment[found.count]; found.count++) {
        const char *entry = environment[found.count];
        if (starts_with(entry, PRELOAD_PREFIX))
            found.preload = entry + strlen(PRELOAD_PREFIX);
        found.invited |= starts_with(entry, INVITATION_PREFIX);
    }
    found.preloaded = strstr(found.preload, AGENT_FILE);
    return found;
}

/* The room that a repaired copy takes, or 0 if the environment is to stay as it is. */
static size_t repair_size(char *const *environment)
{
    struct survey found = survey(environment);
    /* The loader would complain aloud of an agent that this user or this root cannot reach. */
    if (!agent_path || (found.invited && found.preloaded) || access(agent_path, R_OK))
        return 0;
    size_t size = (found.count + 3) * sizeof(char *) + sizeof PRELOAD_PREFIX + 1 +
                  strlen(found.preload) + strlen(agent_path);
    return size <= MAX_REPAIR_BYTES ? size : 0;
}

static char *const *repair(char *const *environment, char **copy)
{
    struct survey found = survey(environment);
    char *preload = (char *)(copy + found.count + 3), **next = copy;
    char *end = stpcpy(stpcpy(preload, PRELOAD_PREFIX), found.preload);
    if (!found.preloaded)
        stpcpy(stpcpy(end, *found.preload ? ":" : ""), agent_path);
    for (size_t i = 0; i < found.count; i++)
        if (!starts_with(environment[i], PRELOAD_PREFIX))
            *next++ = environment[i];
    *next++ = preload;
    if (!found.invited)
        *next++ = invitation_entry;
    *next = NULL;
    return copy;
}

/* A macro, since the copy must live in the caller's frame. */
#define REPAIR(environment)                                    \
    do {                                                       \
        size_t size = repair_size(environment);                \
        if (size)                                              \
            (environment) = repair(environment, alloca(size)); \
    } while (0)

/*
 * system and popen take the host's own environment, which other threads may be reading. So the
 * shell puts the variables back, for all that it starts.
 */
#define EXPORTS "export %s LD_PRELOAD=\"${LD_PRELOAD:+$LD_PRELOAD:}\"'%s'; %s"

static size_t exports_size(const char *command)
{
    if (!command || !repair_size(environ) || strchr(agent_path, '\''))
        return 0;
    size_t size = sizeof EXPORTS + sizeof invitation_entry + strlen(agent_path) + strlen(command);
    return size <= MAX_REPAIR_BYTES ? size : 0;
}

static const char *add_exports(const char *command, char *copy, size_t size)
{
    snprintf(copy, size, EXPORTS, invitation_entry, agent_path, command);
    return copy;
}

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
    size_t size = exports_size(command);
    return NEXT(system)(size ? add_exports(command, alloca(size), size) : command);
}

FILE *popen(const char *command, const char *mode)
{
    size_t size = exports_size(command);
    return NEXT(popen)(size ? add_exports(command, alloca(size), size) : command, mode);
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
