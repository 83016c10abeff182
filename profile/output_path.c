#include "profile/output_path.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40 /* as in the kernel */
};

static void folder_of(const char *file, char folder[PATH_MAX])
{
    snprintf(folder, PATH_MAX, "%.*s.", (int)(basename(file) - file), file);
}

/* The links in /proc/PID/fd lead to open files, and their text is only a description. */
static bool is_descriptor_link(const char *file, bool *is_ours)
{
    char folder[PATH_MAX];
    struct statfs system;
    folder_of(file, folder);
    if (statfs(folder, &system) < 0 || system.f_type != PROC_SUPER_MAGIC)
        return false;
    char *real = realpath(folder, NULL), *self = realpath("/proc/self", NULL);
    bool is_link = real && strcmp(basename(real), "fd") == 0;
    *is_ours =
        is_link && self && strncmp(real, self, strlen(self)) == 0 && real[strlen(self)] == '/';
    free(real);
    free(self);
    return is_link;
}

static int follow_link(char file[PATH_MAX])
{
    char text[PATH_MAX];
    ssize_t length = readlink(file, text, sizeof text);
    if (length < 0)
        return -errno;
    size_t kept = *text == '/' ? 0 : (size_t)(basename(file) - file);
    if (kept + (size_t)length >= PATH_MAX)
        return -ENAMETOOLONG;
    *(char *)mempcpy(file + kept, text, (size_t)length) = '\0';
    return 0;
}

/* The current folder may change, or be removed and made again, before the file is finished. */
static int make_absolute(const char *path, char file[PATH_MAX])
{
    size_t used = 0;
    if (*path != '/' && getcwd(file, PATH_MAX) && access(file, X_OK) == 0)
        used = strlen(file);
    int length = snprintf(file + used, PATH_MAX - used, "%s%s", used > 1 ? "/" : "", path);
    return used + (size_t)length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

int swvi_output_path_follow(const char *path, struct output_path *out)
{
    *out = (struct output_path){.descriptor = -1};
    /* The kernel goes first, since it may forbid a link that another user has left in /tmp. */
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && (errno != ENOENT || !*path))
        return -errno;
    if (exists && S_ISDIR(status.st_mode))
        return -EISDIR;
    out->is_stream = exists && !S_ISREG(status.st_mode);
    int result = make_absolute(path, out->file);
    for (int links = 0; result == 0 && links <= MAX_LINKS; links++) {
        bool is_ours;
        if (is_descriptor_link(out->file, &is_ours)) {
            out->is_stream = true;
            out->descriptor = is_ours ? (int)strtol(basename(out->file), NULL, 10) : -1;
            return exists ? 0 : -EBADF;
        }
        if (lstat(out->file, &status) < 0 || !S_ISLNK(status.st_mode))
            return 0;
        result = follow_link(out->file);
    }
    return result < 0 ? result : -ELOOP;
}

static bool are_one_inode(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool swvi_output_paths_collide(const char *first, const char *second)
{
    struct output_path a, b;
    if (swvi_output_path_follow(first, &a) < 0 || swvi_output_path_follow(second, &b) < 0 ||
        (a.is_stream && b.is_stream))
        return false;
    char a_folder[PATH_MAX], b_folder[PATH_MAX];
    folder_of(a.file, a_folder);
    folder_of(b.file, b_folder);
    return are_one_inode(first, second) ||
           (strcmp(basename(a.file), basename(b.file)) == 0 && are_one_inode(a_folder, b_folder));
}
