#include "symbols/script_file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_SCRIPT_BYTES = 16 << 20,
    MAX_LINKS = 40
};

/* A path that is followed a name at a time. */
struct trail {
    const struct origin *origin;
    /*
     * The script has been read before, so folders need only lead to the same file, whatever their
     * times.
     */
    bool was_read;
    char path[PATH_MAX]; /* the process's root, then the names so far, none of them a link */
    size_t root_length, length;
    struct stat status;  /* of path */
    char rest[PATH_MAX]; /* the names that remain begin at next */
    const char *next;
};

static bool same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool go_back(struct trail *trail, size_t length)
{
    trail->length = length;
    memcpy(trail->path + length, "/", 2);
    return stat(trail->path, &trail->status) == 0;
}

/*
 * Whether a directory entry has been where it is since the process image began. A folder's own
 * times cannot say, since they move with every file that is made in it, such as a log. But renaming
 * a folder moves its ctime without its mtime, and moves the mtime of its parent.
 */
static bool was_in_place(const struct origin *origin, const struct stat *entry,
                         const struct stat *parent)
{
    return swvi_predates(origin, entry) ||
           (S_ISDIR(entry->st_mode) && (swvi_to_ns(entry->st_ctim) == swvi_to_ns(entry->st_mtim) ||
                                        swvi_to_ns(parent->st_mtim) <= origin->started));
}

/* Puts the target of the link at path before the names that remain. */
static bool follow_link(struct trail *trail, size_t parent_length)
{
    char target[PATH_MAX];
    ssize_t length = readlink(trail->path, target, sizeof target);
    size_t rest_size = strlen(trail->next) + 1;
    if (length <= 0 || (size_t)length + rest_size > sizeof trail->rest)
        return false;
    memmove(trail->rest + length, trail->next, rest_size);
    trail->next = memcpy(trail->rest, target, (size_t)length);
    return go_back(trail, *target == '/' ? trail->root_length : parent_length);
}

static bool go_up(struct trail *trail)
{
    const char *names = trail->path + trail->root_length;
    const char *slash = memrchr(names, '/', trail->length - trail->root_length);
    return go_back(trail, (size_t)((slash ? slash : names) - trail->path));
}

static bool go_down(struct trail *trail, const char *name, size_t length)
{
    struct stat parent = trail->status;
    if (trail->length + length + 3 > sizeof trail->path)
        return false;
    trail->length += (size_t)sprintf(trail->path + trail->length, "/%.*s", (int)length, name);
    return lstat(trail->path, &trail->status) == 0 &&
           ((trail->was_read && S_ISDIR(trail->status.st_mode)) ||
            was_in_place(trail->origin, &trail->status, &parent));
}

/*
 * Checks every name along the path, because a deployment often leaves each file alone, and only
 * redirects a link or renames a folder.
 */
static bool follow(struct trail *trail)
{
    bool sure = go_back(trail, trail->root_length);
    for (int links = 0; sure && *(trail->next += strspn(trail->next, "/"));) {
        const char *name = trail->next;
        size_t length = strcspn(name, "/"), parent_length = trail->length;
        trail->next += length;
        if (length == 2 && strncmp(name, "..", 2) == 0)
            sure = go_up(trail);
        else if (length > 1 || *name != '.')
            sure = go_down(trail, name, length);
        if (sure && S_ISLNK(trail->status.st_mode))
            sure = ++links <= MAX_LINKS && follow_link(trail, parent_length);
    }
    return sure;
}

static bool stat_in(const char *root, const char *folder, const char *name, struct stat *status)
{
    char path[PATH_MAX];
    return folder && snprintf(path, sizeof path, "%s%s/%s", root, folder, name) < PATH_MAX &&
           stat(path, status) == 0;
}

/*
 * A process that has changed directory may have loaded a relative path from any directory that it
 * has been in.
 */
static bool has_moved(const struct swvi_process *process, const char *root)
{
    char link[32];
    struct stat now, first;
    if (process->moved && *process->moved)
        return true;
    snprintf(link, sizeof link, "/proc/%d/cwd", process->pid);
    /* Our own /proc/PID/cwd is gone once main has left by pthread_exit. */
    if (stat(process->pid == getpid() ? "." : link, &now) != 0)
        return !process->moved; /* only a recorder that watched the process knows that it stayed */
    return !stat_in(root, process->origin.directory, "", &first) || !same_inode(&now, &first);
}

static bool find_under(const struct swvi_process *process, const char *root, const char *source,
                       struct trail *trail)
{
    const struct origin *origin = trail->origin = &process->origin;
    bool is_relative = *source != '/';
    if (is_relative && (!origin->directory || has_moved(process, root)))
        return false;
    trail->root_length = (size_t)sprintf(trail->path, "%s", root);
    trail->next = trail->rest;
    if (snprintf(trail->rest, sizeof trail->rest, "%s/%s", is_relative ? origin->directory : "",
                 source) >= PATH_MAX ||
        !follow(trail))
        return false;
    struct stat in_shell_directory;
    return !is_relative || !stat_in(root, origin->shell_directory, source, &in_shell_directory) ||
           same_inode(&in_shell_directory, &trail->status);
}

/*
 * Looks under the process's own root, and under ours once the process has gone, which may happen at
 * any moment.
 */
static bool find(const struct swvi_process *process, const char *source, struct trail *trail)
{
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", process->pid);
    if (process->pid != getpid()) {
        if (find_under(process, root, source, trail))
            return true;
        if (access(root, F_OK) == 0)
            return false;
    }
    return find_under(process, "", source, trail);
}

char *swvi_script_read(const struct swvi_process *process, const char *source, struct stat *status)
{
    struct trail trail;
    trail.was_read = false;
    int fd = -1;
    /* Twice, as the process may end between finding the path and opening it. */
    for (int tries = 0; fd < 0 && tries < 2 && find(process, source, &trail); tries++)
        fd = swvi_open_regular(trail.path, status);
    if (fd < 0)
        return NULL;
    size_t size = (size_t)trail.status.st_size;
    char *text = size && size <= MAX_SCRIPT_BYTES ? calloc(1, size + 1) : NULL;
    if (text && (read(fd, text, size) != (ssize_t)size || fstat(fd, status) != 0 ||
                 !swvi_same_file(status, &trail.status) || !swvi_predates(trail.origin, status))) {
        free(text);
        text = NULL;
    }
    close(fd);
    return text;
}

bool swvi_script_unchanged(const struct swvi_process *process, const char *source,
                           const struct stat *status)
{
    struct trail trail;
    trail.was_read = true;
    return find(process, source, &trail) && swvi_same_file(status, &trail.status);
}

bool swvi_script_stat(const struct swvi_process *process, const char *source, struct stat *status)
{
    char link[32];
    bool is_relative = *source != '/';
    snprintf(link, sizeof link, "/proc/%d/%s", process->pid, is_relative ? "cwd" : "root");
    return stat_in(link, "", source, status) ||
           (access(link, F_OK) != 0 &&
            stat_in("", is_relative ? process->origin.directory : "", source, status));
}
