/* The public calls, and the state behind them. */
#include <errno.h>
#include <fcntl.h>
#include <ucontext.h>
#include <unistd.h>

#include "sampler/crash/crash.h"

static const struct swvi_crash_settings defaults = {
    .timeout_ms = DEFAULT_TIMEOUT_MS,
    .fd = STDERR_FILENO,
};

struct swvi_crash_state swvi_crash = {.settings = &defaults};

static bool is_still(int fd, const struct stat *then, struct stat *now)
{
    return SYSTEM(fstat, fd, now) == 0 && now->st_dev == then->st_dev &&
           now->st_ino == then->st_ino;
}

int swvi_crash_fd(const struct swvi_crash_settings *settings)
{
    struct stat now = {0};
    if (is_still(settings->fd, &settings->file, &now))
        return settings->fd;
    if (is_still(STDERR_FILENO, &settings->stderr_file, &now))
        return STDERR_FILENO;
    /* A daemon may have opened its database on 2. A log is a stream, or is appended to. */
    long flags = SYSTEM(fcntl, STDERR_FILENO, F_GETFL);
    bool is_stream = S_ISCHR(now.st_mode) || S_ISFIFO(now.st_mode) || S_ISSOCK(now.st_mode);
    return flags >= 0 && (is_stream || (flags & O_APPEND)) ? STDERR_FILENO : -1;
}

int swv_crash_dump_threads(int fd)
{
    int saved = errno;
    ucontext_t context;
    getcontext(&context);
    int error = swvi_crash_owner->dump_threads(&context, fd);
    errno = saved;
    return error;
}
