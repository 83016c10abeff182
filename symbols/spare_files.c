#include "symbols/spare_files.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/util.h"

static void remove_at(struct swvi_spare_files *files, size_t at)
{
    close(files->items[at].fd);
    memmove(&files->items[at], &files->items[at + 1], (--files->count - at) * sizeof *files->items);
}

static bool has_name(const struct swvi_spare_file *file)
{
    struct stat status;
    return fstat(file->fd, &status) == 0 && status.st_nlink;
}

static bool is_full(const struct swvi_spare_files *files)
{
    struct rlimit limit;
    return files->count == ARRAY_LENGTH(files->items) ||
           (files->count && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
            files->count >= limit.rlim_cur / 8);
}

/* A file that has a name can most likely be opened again. */
static size_t least_wanted(const struct swvi_spare_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        if (has_name(&files->items[i]))
            return i;
    return 0;
}

void swvi_spare_files_add(struct swvi_spare_files *files, int fd, pid_t from)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(fd);
        return;
    }
    for (size_t i = files->count; i-- > 0;)
        if (files->items[i].device == status.st_dev && files->items[i].inode == status.st_ino)
            remove_at(files, i);
    if (is_full(files))
        remove_at(files, least_wanted(files));
    files->items[files->count++] = (struct swvi_spare_file){fd, from, status.st_dev, status.st_ino};
}

void swvi_spare_files_release(struct swvi_spare_files *files, pid_t from)
{
    for (size_t i = files->count; i-- > 0;)
        if (files->items[i].from == from && has_name(&files->items[i]))
            remove_at(files, i);
}

void swvi_spare_files_close(struct swvi_spare_files *files)
{
    while (files->count)
        remove_at(files, files->count - 1);
}
