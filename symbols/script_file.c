#include "symbols/script_file.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_SCRIPT_BYTES = 16 << 20
};

/*
 * The process may have changed its root or its directory before it loaded the script, or since, and
 * may be gone by now. So the places are where it is, and where it is known to have been.
 */
bool swvi_script_path(const struct swvi_process *process, const char *source, int place,
                      char path[static PATH_MAX])
{
    char root[32] = "", current[32] = ".";
    /* Our own /proc/PID/cwd is gone once main has left by pthread_exit. */
    if (process->pid != getpid()) {
        snprintf(root, sizeof root, "/proc/%d/root", process->pid);
        snprintf(current, sizeof current, "/proc/%d/cwd", process->pid);
    }
    bool is_absolute = *source == '/';
    const char *first = is_absolute ? "" : process->origin.directory;
    const struct {
        const char *root, *directory;
    } places[SWVI_SCRIPT_PLACES] = {{"", first},
                                    {root, *root ? first : NULL},
                                    {"", is_absolute ? NULL : current},
                                    {root, is_absolute ? NULL : process->origin.shell_directory}};
    return places[place].directory && snprintf(path, PATH_MAX, "%s%s/%s", places[place].root,
                                               places[place].directory, source) < PATH_MAX;
}

char *swvi_script_read(const char *path, struct stat *status)
{
    int fd = swvi_open_regular(path, status);
    if (fd < 0)
        return NULL;
    size_t size = (size_t)status->st_size;
    char *text = size <= MAX_SCRIPT_BYTES ? calloc(1, size + 1) : NULL;
    if (text && read(fd, text, size) != (ssize_t)size) {
        free(text);
        text = NULL;
    }
    close(fd);
    return text;
}
