/* A scenario in which the host asks for the C library's oldest versions, as an old binary does. */
#include "tests/runtime/sampler/host/host.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#ifdef __x86_64__
__asm__(".symver pthread_kill, pthread_kill@GLIBC_2.2.5\n"
        ".symver posix_spawn, posix_spawn@GLIBC_2.2.5");
#else
__asm__(".symver pthread_kill, pthread_kill@GLIBC_2.17");
#endif

static void *end_at_once(void *argument)
{
    return argument;
}

static void asks_for_old_versions(void)
{
    /* Newer versions never give ESRCH for a thread that has not been joined. */
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, end_at_once, NULL) == 0);
    while (pthread_kill(thread, 0) != ESRCH)
        usleep(1000);
    CHECK(pthread_join(thread, NULL) == 0);
#ifdef __x86_64__
    /* Newer versions do not hand a script without "#!" to the shell. */
    int fd = open("bare-script", O_WRONLY | O_CREAT | O_TRUNC, 0700), status;
    CHECK(fd >= 0 && write(fd, "exit 7\n", 7) == 7 && close(fd) == 0);
    pid_t child;
    char *arguments[] = {"./bare-script", NULL};
    CHECK(posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) == 0);
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
#endif
}

const struct scenario version_scenarios[] = {{"old-versions", asks_for_old_versions, NULL}, {0}};
