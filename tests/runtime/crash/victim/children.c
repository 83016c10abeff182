/* Children that crash. */
#include <sys/wait.h>
#include <time.h>

#include "tests/runtime/crash/victim/victim.h"

static void in_child(void)
{
    int status;
    if (fork() == 0)
        segv();
    CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static int status_of_vfork_child(void (*body)(void))
{
    int status;
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    if (vfork() == 0) {
        body();
        _exit(99);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    CHECK(wait(&status) > 0);
    return status;
}

static void after_vfork_child(void)
{
    status_of_vfork_child(segv);
    segv();
}

/* Its report is stuck on a full pipe. */
static void be_killed_reporting(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 100000000}, NULL) == 0);
    full_pipe();
}

static void after_killed_vfork_child(void)
{
    CHECK(status_of_vfork_child(be_killed_reporting) == SIGKILL);
    segv();
}

SCENES(NAMED(in_child), NAMED(after_vfork_child), NAMED(after_killed_vfork_child))
