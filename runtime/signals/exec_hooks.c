/*
 * A program that the host starts must inherit the host's true mask, and the signals that it
 * ignores. These hooks see to that for embedders. The agent stands in front of the same calls
 * itself.
 */
#include <alloca.h>
#include <unistd.h>

#include "runtime/signals/hooks.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own */
#define AROUND_EXEC(type, name, parameters, arguments)        \
    type swvi_hook_##name parameters                          \
    {                                                         \
        uint64_t signals = swvi_signals_owner->before_exec(); \
        type result = SWVI_NEXT_OF(name) arguments;           \
        swvi_signals_owner->after_exec(signals);              \
        return result;                                        \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
SWVI_EXECS(AROUND_EXEC)

int swvi_exec_list(swvi_execve_fn *exec, const char *file, const char *first, va_list rest,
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

SWVI_DEFINE_EXEC_LIST(swvi_hook_execl, swvi_hook_execve, false)
SWVI_DEFINE_EXEC_LIST(swvi_hook_execle, swvi_hook_execve, true)
SWVI_DEFINE_EXEC_LIST(swvi_hook_execlp, swvi_hook_execvpe, false)
