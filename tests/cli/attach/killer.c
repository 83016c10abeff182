/*
 * Preloaded into the command, kills it at a chosen one of its calls of ptrace. They are counted
 * from the last before it changes a thread, since a kill at a random time seldom comes that close.
 * If TERMINATE is set, it sends SIGTERM to the process that it then holds.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) long syscall(long number, ...) /* NOLINT: libc's name */
{
    static long calls;
    va_list rest;
    va_start(rest, number);
    long a = va_arg(rest, long), b = va_arg(rest, long), c = va_arg(rest, long),
         d = va_arg(rest, long), e = va_arg(rest, long), f = va_arg(rest, long);
    va_end(rest);
    const char *fatal = getenv("KILL_AT_CALL");
    long chosen = fatal ? strtol(fatal, NULL, 10) : 0;
    if (number == SYS_ptrace && (int)a == PTRACE_GETREGSET && getenv("TERMINATE"))
        kill((pid_t)b, SIGTERM);
    if (chosen && number == SYS_ptrace && (calls || (int)a == PTRACE_GETREGSET) &&
        (++calls == chosen || (int)a == PTRACE_DETACH))
        kill(getpid(), SIGKILL);
    return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}
