#include "runtime/crash/report_file.h"

#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/crash/crash.h"
#include "runtime/crash/surroundings.h"

/*
 * The host may close the spare, and reuse its number for anything, even for the same file. So the
 * open file is marked, by choosing the signal that it would send if it had O_ASYNC. The mark also
 * survives exec.
 */
#define MARK SIGCONT

/* The spare stays clear of the low numbers, which hosts expect to get. */
#define USUAL_NUMBER 1000
#define NUMBERS_LEFT_ABOVE 8
#define HIGHEST_INHERITED (USUAL_NUMBER + 64)

static _Atomic int spare = -1;

static bool is_ours(int fd)
{
    return fd >= 0 && SYSTEM(fcntl, fd, F_GETSIG) == MARK;
}

int swvi_report_file_open(const char *path)
{
    return (int)SYSTEM(openat, AT_FDCWD, path, REPORT_FILE_FLAGS, REPORT_FILE_MODE);
}

static bool others_may_write_to(long folder)
{
    struct stat status = {0};
    return SYSTEM(fstat, folder, &status) < 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) ||
           (status.st_uid != 0 && status.st_uid != SYSTEM(geteuid));
}

int swvi_report_file_open_to_share(const char *path)
{
    long fd = SYSTEM(openat, AT_FDCWD, "/", O_PATH | O_CLOEXEC);
    for (size_t length; fd >= 0 && *path; path += length ? length : 1) {
        char name[NAME_MAX + 1] = "";
        length = strcspn(path, "/");
        if (!length)
            continue;
        memcpy(name, path, length <= NAME_MAX ? length : 0);
        long folder = fd;
        int flags = (path[length] ? O_PATH | O_DIRECTORY | O_CLOEXEC : REPORT_FILE_FLAGS) |
                    (others_may_write_to(folder) ? O_NOFOLLOW : 0);
        fd = SYSTEM(openat, folder, name, flags, REPORT_FILE_MODE);
        SYSTEM(close, folder);
    }
    return (int)fd;
}

static int find_inherited(void)
{
    for (int fd = HIGHEST_INHERITED; fd > STDERR_FILENO; fd--)
        if (is_ours(fd))
            return fd;
    return -1;
}

static int copy_to_high_number(int fd)
{
    struct rlimit limit = {0};
    SYSTEM(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    long least = limit.rlim_cur >= USUAL_NUMBER + NUMBERS_LEFT_ABOVE
                     ? USUAL_NUMBER
                     : (long)limit.rlim_cur - NUMBERS_LEFT_ABOVE;
    return least > STDERR_FILENO ? (int)SYSTEM(fcntl, fd, F_DUPFD_CLOEXEC, least) : -1;
}

/* Only a regular file is held: the reader of a pipe waits until all of its writers have gone. */
static int replace(int held, int opened)
{
    struct stat file = {0}, earlier = {0};
    if (SYSTEM(fstat, opened, &file) < 0 || !S_ISREG(file.st_mode) ||
        (SYSTEM(fstat, held, &earlier) == 0 && swvi_is_same_file(&file, &earlier)))
        return held;
    SYSTEM(fcntl, opened, F_SETSIG, MARK);
    return held < 0 ? copy_to_high_number(opened) : (int)SYSTEM(dup3, opened, held, O_CLOEXEC);
}

void swvi_report_file_hold(const char *path, bool inheritable)
{
    int held = spare, opened = swvi_report_file_open_to_share(path);
    if (!is_ours(held))
        held = opened < 0 ? find_inherited() : -1;
    if (opened >= 0) {
        held = replace(held, opened);
        SYSTEM(close, opened);
    }
    if (held >= 0 && inheritable)
        SYSTEM(fcntl, held, F_SETFD, 0);
    if (spare < 0 || swvi_crash_owns_memory())
        spare = held;
}

void swvi_report_file_release(void)
{
    int held = atomic_exchange(&spare, -1);
    if (is_ours(held))
        SYSTEM(close, held);
}

int swvi_report_file_spare(void)
{
    int held = spare;
    struct stat file = {0};
    return is_ours(held) && SYSTEM(fstat, held, &file) == 0 && file.st_nlink ? held : -1;
}
