#include "runtime/crash/destination.h"

#include "runtime/crash/crash.h"

static bool is_still(int fd, const struct stat *then, struct stat *now)
{
    return SYSTEM(fstat, fd, now) == 0 && now->st_dev == then->st_dev &&
           now->st_ino == then->st_ino;
}

/* -1 if stderr may hold the host's data. */
static int lasting_fd(const struct swvi_crash_settings *settings)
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

struct swvi_destination swvi_destination_open(void)
{
    const struct swvi_crash_settings *settings = swvi_crash.settings;
    long fd = settings->path
                  ? SYSTEM(openat, AT_FDCWD, settings->path, REPORT_FILE_FLAGS, REPORT_FILE_MODE)
                  : -1;
    return (struct swvi_destination){fd >= 0 ? (int)fd : lasting_fd(settings), fd >= 0};
}

void swvi_destination_close(struct swvi_destination destination)
{
    if (destination.opened)
        SYSTEM(close, destination.fd);
}
