#include "runtime/crash/surroundings.h"

#include <fcntl.h>
#include <string.h>

#include "base/recovery.h"
#include "runtime/signals/system.h"

static pid_t first_pid;
static struct stat first_root;
static long first_filter_count;

/* How many seccomp filters the calling thread has; or -1 if it has some, and they cannot be
 * counted. */
static long count_filters(void)
{
    static const char field[] = "\nSeccomp_filters:\t";
    if (!swvi_thread_is_filtered())
        return 0;
    char status[4096];
    long fd = SYSTEM(openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    long size = SYSTEM(read, fd, status, sizeof status - 1), count = 0;
    SYSTEM(close, fd);
    size = size > 0 ? size : 0;
    status[size] = '\0';
    const char *at = memmem(status, (size_t)size, field, strlen(field));
    if (!at)
        return -1;
    for (at += strlen(field); *at >= '0' && *at <= '9'; at++)
        count = 10 * count + (*at - '0');
    return count;
}

bool swvi_has_new_filter(void)
{
    return first_filter_count ? count_filters() != first_filter_count : swvi_thread_is_filtered();
}

void swvi_surroundings_note(void)
{
    if (first_pid)
        return;
    first_pid = (pid_t)SYSTEM(getpid);
    SYSTEM(newfstatat, AT_FDCWD, "/", &first_root, 0);
    first_filter_count = count_filters();
}

pid_t swvi_first_pid(void)
{
    return first_pid;
}

bool swvi_root_has_changed(void)
{
    struct stat root = {0};
    return first_root.st_mode && SYSTEM(newfstatat, AT_FDCWD, "/", &root, 0) == 0 &&
           !swvi_is_same_file(&root, &first_root);
}
