#include "runtime/crash/destination.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "runtime/crash/output.h"
#include "runtime/crash/report_file.h"
#include "runtime/crash/server.h"
#include "runtime/crash/surroundings.h"

#define MAX_DESTINATIONS 6

/*
 * Two paths that led to stderr at installation. Holding a descriptor instead would keep a pipe
 * open, and whoever starts a daemon waits for it to close that.
 */
static char stderr_path[PATH_MAX], parents_stderr[32];

struct attempts {
    const struct swvi_crash_settings *settings;
    swvi_report_writer *write;
    void *user;
    int file_error; /* why the chosen file could not be written, or 0 */
    size_t count;
    struct {
        dev_t device;
        ino_t inode;
    } tried[MAX_DESTINATIONS];
};

/* A second try at one file would only wait for it again, or repeat half a report. */
static bool is_new(struct attempts *attempts, int fd)
{
    struct stat file = {0};
    if (SYSTEM(fstat, fd, &file) < 0)
        return false;
    for (size_t i = 0; i < attempts->count; i++)
        if (attempts->tried[i].device == file.st_dev && attempts->tried[i].inode == file.st_ino)
            return false;
    attempts->tried[attempts->count].device = file.st_dev;
    attempts->tried[attempts->count++].inode = file.st_ino;
    return true;
}

/* fd may be the error that opening the file gave. */
static bool try_file(struct attempts *attempts, int fd)
{
    if (fd >= 0 && !is_new(attempts, fd))
        return false;
    int error = fd < 0 ? fd : attempts->write(fd, attempts->user);
    attempts->file_error = error;
    return !error;
}

/* The file as it was opened earlier: by this process or, if the host has closed that, by the
 * server. */
static bool try_spare(struct attempts *attempts)
{
    int fd = swvi_report_file_spare();
    if (fd >= 0)
        return try_file(attempts, fd);
    if (attempts->count || !swvi_server_has_file())
        return false;
    attempts->file_error = attempts->write(FD_OF_SERVER, attempts->user);
    return !attempts->file_error;
}

static bool try_path(struct attempts *attempts)
{
    int fd = swvi_report_file_open(attempts->settings->path);
    bool done = try_file(attempts, fd);
    if (fd >= 0)
        SYSTEM(close, fd);
    return done;
}

/* After chroot the path means another file, where nobody would look for the report. */
static bool try_chosen_file(struct attempts *attempts)
{
    if (swvi_root_has_changed())
        return try_spare(attempts) || try_path(attempts);
    return try_path(attempts) || try_spare(attempts);
}

static NOINLINE int explain(const struct attempts *attempts, int fd)
{
    char text[256];
    struct swvi_line line = {.text = text, .size = sizeof text};
    struct swvi_output output = {.fd = fd, .patience_ms = attempts->settings->timeout_ms};
    const char *cause = strerrordesc_np(-attempts->file_error);
    swvi_line_add(&line, "stackweave: cannot write to the file for reports (");
    swvi_line_add(&line, cause ? cause : "unknown error");
    swvi_line_add(&line, "): ");
    swvi_line_add(&line, attempts->settings->path);
    swvi_output_line(&output, &line);
    return output.error;
}

static bool try_descriptor(struct attempts *attempts, int fd)
{
    return is_new(attempts, fd) && !(attempts->file_error && explain(attempts, fd)) &&
           attempts->write(fd, attempts->user) == 0;
}

static bool is_still(int fd, const struct stat *then)
{
    struct stat now = {0};
    return SYSTEM(fstat, fd, &now) == 0 && swvi_is_same_file(&now, then);
}

/* A daemon may have opened its database on 2. A log is a stream, or is appended to. */
static bool stderr_is_a_log(void)
{
    struct stat now = {0};
    long flags = SYSTEM(fcntl, STDERR_FILENO, F_GETFL);
    if (flags < 0 || SYSTEM(fstat, STDERR_FILENO, &now) < 0)
        return false;
    if (S_ISCHR(now.st_mode))
        return now.st_rdev != 0x103; /* /dev/null: major 1, minor 3 */
    return S_ISFIFO(now.st_mode) || S_ISSOCK(now.st_mode) || (flags & O_APPEND);
}

static bool try_first_stderr(struct attempts *attempts, const char *path)
{
    const struct stat *then = &attempts->settings->stderr_file;
    struct stat now = {0};
    if (SYSTEM(newfstatat, AT_FDCWD, path, &now, 0) < 0 || !swvi_is_same_file(&now, then))
        return false;
    int fd = (int)SYSTEM(openat, AT_FDCWD, path, REPORT_FILE_FLAGS & ~O_CREAT);
    if (fd < 0)
        return false;
    bool done = is_still(fd, then) && try_descriptor(attempts, fd);
    SYSTEM(close, fd);
    return done;
}

void swvi_destination_try_each(swvi_report_writer *write, void *user)
{
    const struct swvi_crash_settings *settings = swvi_crash.settings;
    struct attempts attempts = {.settings = settings, .write = write, .user = user};
    if (settings->path && try_chosen_file(&attempts))
        return;
    if (is_still(settings->fd, &settings->file) && try_descriptor(&attempts, settings->fd))
        return;
    if ((is_still(STDERR_FILENO, &settings->stderr_file) || stderr_is_a_log()) &&
        try_descriptor(&attempts, STDERR_FILENO))
        return;
    if (!try_first_stderr(&attempts, stderr_path))
        try_first_stderr(&attempts, parents_stderr);
}

/* The errors that are left out here are not the destination's, so another would not help. */
static int write_dump(int fd, void *context)
{
    int error = swvi_dump_threads(context, fd);
    bool cannot_list_threads =
        error == -ENOENT || error == -EACCES || error == -EMFILE || error == -ENFILE;
    return error == -EBUSY || error == -ENOMEM || cannot_list_threads ? 0 : error;
}

void swvi_destination_dump(const void *context)
{
    uint64_t mask = swvi_set_mask(UINT64_MAX);
    swvi_destination_try_each(write_dump, (void *)context);
    swvi_set_mask(mask);
}

/* A terminal's path is not kept, since it goes to another user once this one has logged out. */
static void remember_stderr(const struct stat *file)
{
    long length = S_ISREG(file->st_mode) ? SYSTEM(readlinkat, AT_FDCWD, "/proc/self/fd/2",
                                                  stderr_path, sizeof stderr_path - 1)
                                         : 0;
    stderr_path[length > 0 ? length : 0] = '\0';
    struct swvi_line line = {.text = parents_stderr, .size = sizeof parents_stderr};
    swvi_line_add(&line, "/proc/");
    swvi_line_decimal(&line, (uint64_t)SYSTEM(getppid));
    swvi_line_add(&line, "/fd/2");
}

void swvi_destination_prepare(const struct swvi_crash_settings *settings)
{
    static const char *held_path;
    remember_stderr(&settings->stderr_file);
    swvi_surroundings_note();
    if (!settings->path)
        swvi_report_file_release();
    else if (!held_path || strcmp(held_path, settings->path) != 0 || !swvi_root_has_changed())
        swvi_report_file_hold(settings->path, false);
    held_path = settings->path;
}
