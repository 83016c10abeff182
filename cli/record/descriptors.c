#include "cli/record/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_null(void)
{
    return open("/dev/null", O_RDWR | O_CLOEXEC);
}

void swvi_descriptors_reserve(void)
{
    int fd;
    do
        fd = open_null();
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static bool is_output(int fd, const char *const *outputs)
{
    struct stat held, named;
    for (; *outputs; outputs++)
        if (fstat(fd, &held) == 0 && stat(*outputs, &named) == 0 && held.st_dev == named.st_dev &&
            held.st_ino == named.st_ino)
            return true;
    return false;
}

/* The descriptors that we opened ourselves are told apart by FD_CLOEXEC, which they all have. */
void swvi_descriptors_release(const char *const *outputs)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    int null = open_null();
    for (struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0 && !is_output(fd, outputs))
            dup3(null, fd, O_CLOEXEC);
    }
    close(null);
    closedir(folder);
}
