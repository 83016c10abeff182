/* The public calls, and the state behind them. */
#include <errno.h>
#include <ucontext.h>
#include <unistd.h>

#include "sampler/crash/crash.h"

static const struct swvi_crash_settings defaults = {
    .timeout_ms = DEFAULT_TIMEOUT_MS,
    .fd = STDERR_FILENO,
};

struct swvi_crash_state swvi_crash = {.settings = &defaults};

int swvi_crash_fd(const struct swvi_crash_settings *settings)
{
    struct stat file = {0};
    SYSTEM(fstat, settings->fd, &file);
    bool same = file.st_dev == settings->device && file.st_ino == settings->inode;
    return same ? settings->fd : STDERR_FILENO;
}

int swv_dump_threads(int fd)
{
    int saved = errno;
    ucontext_t context;
    getcontext(&context);
    int error = swvi_crash_owner->dump_threads(&context, fd);
    errno = saved;
    return error;
}
