#include "profile/output.h"

#include "profile/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_LIST "system.posix_acl_access"

/* Until it has been given an older file's permissions, a draft may be for nobody else to read. */
enum {
    PRIVATE_MODE = 0600,
    USUAL_MODE = 0666
};

static int create(struct output *output, const char *name, mode_t mode)
{
    char *copy = strdup(name);
    if (!copy)
        return -ENOMEM;
    output->fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (output->fd < 0) {
        int code = -errno;
        free(copy);
        return code;
    }
    output->partial = copy;
    return 0;
}

static int create_beside(struct output *output, const char *file, mode_t mode)
{
    const char *name = basename(file);
    int result = -EEXIST;
    for (int attempt = 0; result == -EEXIST && attempt < 1000; attempt++) {
        char partial[PATH_MAX];
        if (snprintf(partial, sizeof partial, "%.*s%.200s.%d-%d.part", (int)(name - file), file,
                     name, getpid(), attempt) >= PATH_MAX)
            return -ENAMETOOLONG;
        result = create(output, partial, mode);
    }
    return result;
}

static int check_access(const char *path)
{
    return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0 ? -errno : 0;
}

static int open_draft(struct output *output, const char *target, bool early)
{
    int result = check_access(target);
    if (result == -ENOENT) {
        output->is_placed = early && create(output, target, USUAL_MODE) == 0;
        return output->is_placed ? 0 : create_beside(output, target, USUAL_MODE);
    }
    if (result < 0)
        return result;
    result = create_beside(output, target, PRIVATE_MODE);
    if (result != -EACCES && result != -EPERM && result != -EROFS)
        return result;
    /* The file can be written although its folder cannot. */
    output->fd = memfd_create("stackweave-draft", MFD_CLOEXEC);
    return output->fd < 0 ? -errno : 0;
}

static int check_stream(const struct output_path *path)
{
    if (path->descriptor < 0)
        return check_access(path->file);
    int flags = fcntl(path->descriptor, F_GETFL);
    return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? -EBADF : 0;
}

/* A copy of our own descriptor shares its position, so later output follows what we write. */
static int open_stream(struct output *output, const struct output_path *path)
{
    int result = check_stream(path);
    if (result < 0)
        return result;
    if (path->descriptor >= 0)
        output->fd = fcntl(path->descriptor, F_DUPFD_CLOEXEC, 0);
    else
        output->fd =
            (int)TEMP_FAILURE_RETRY(open(path->file, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY));
    return output->fd < 0 ? -errno : 0;
}

bool swvi_output_is_stream(const char *path)
{
    struct output_path followed;
    return swvi_output_path_follow(path, &followed) == 0 && followed.is_stream;
}

int swvi_output_open(struct output *output, const char *path, bool early)
{
    *output = (struct output){.fd = -1};
    struct output_path followed;
    int result = swvi_output_path_follow(path, &followed);
    if (result < 0)
        return result;
    if (followed.is_stream)
        return open_stream(output, &followed);
    char *target = strdup(followed.file);
    result = target ? open_draft(output, target, early) : -ENOMEM;
    if (result < 0)
        free(target);
    else
        output->target = target;
    return result;
}

int swvi_output_probe(const char *path)
{
    /* To open a pipe and close it would end its reader. */
    struct output_path followed;
    if (swvi_output_path_follow(path, &followed) == 0 && followed.is_stream)
        return check_stream(&followed);
    struct output output;
    int result = swvi_output_open(&output, path, false);
    if (result == 0)
        close(output.fd);
    swvi_output_free(&output, false);
    return result;
}

int swvi_output_write(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)bytes + done, size - done);
        if (count > 0)
            done += (size_t)count;
        else if (count < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (count == 0 || errno != EINTR)
            return count == 0 ? -EIO : -errno;
    }
    return 0;
}

/* Copies the bytes from start to end into the same place in another file. */
static int copy_range(int from, int to, off_t start, off_t end)
{
    int result = lseek(to, start, SEEK_SET) < 0 ? -errno : 0;
    while (result == 0 && start < end) {
        char bytes[8192];
        size_t wanted = end - start < (off_t)sizeof bytes ? (size_t)(end - start) : sizeof bytes;
        ssize_t count = TEMP_FAILURE_RETRY(pread(from, bytes, wanted, start));
        if (count <= 0)
            return count < 0 ? -errno : -EIO;
        result = swvi_output_write(to, bytes, (size_t)count);
        start += count;
    }
    return result;
}

/* Network file systems report a full disk only when a descriptor is closed. */
static int check_written(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy >= 0 && close(copy) < 0 ? -errno : 0;
}

/* Gives a new file the owner and permissions of an older one. Returns false if it cannot. */
static bool take_attributes(int fd, const char *older_path, const struct stat *older)
{
    return getxattr(older_path, ACCESS_LIST, NULL, 0) <= 0 &&
           fgetxattr(fd, ACCESS_LIST, NULL, 0) <= 0 &&
           fchown(fd, older->st_uid, older->st_gid) == 0 && fchmod(fd, older->st_mode & 0777) == 0;
}

/* A copy that cannot be given the original's attributes stays private. */
static int copy_file(const char *path, const struct stat *status, int to)
{
    int from = open(path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return -errno;
    int result = copy_range(from, to, 0, status->st_size);
    close(from);
    take_attributes(to, path, status);
    futimens(to, (struct timespec[]){status->st_atim, status->st_mtim});
    return result < 0 ? result : check_written(to);
}

static bool name_as_old(const char *path, char name[PATH_MAX])
{
    return snprintf(name, PATH_MAX, "%s.old", path) < PATH_MAX;
}

static bool copy_to_old(const char *path, const struct stat *status, char name[PATH_MAX])
{
    struct output copy = {.fd = -1};
    if (!name_as_old(path, name) || create_beside(&copy, name, PRIVATE_MODE) < 0)
        return false;
    bool copied = copy_file(path, status, copy.fd) == 0 && rename(copy.partial, name) == 0;
    close(copy.fd);
    swvi_output_free(&copy, copied);
    return copied;
}

static int copy_to_temporary(const char *path, const struct stat *status, char name[PATH_MAX])
{
    const char *folder = secure_getenv("TMPDIR");
    snprintf(name, PATH_MAX, "%s/%.200s.old.XXXXXX", folder && *folder ? folder : "/tmp",
             basename(path));
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    /* The original's folder may be all that kept other users from reading it. */
    struct stat private = *status;
    private.st_mode = PRIVATE_MODE;
    int result = copy_file(path, &private, fd);
    close(fd);
    if (result < 0)
        unlink(name);
    return result;
}

static int keep_older(const char *path, const struct stat *status, bool may_move, char *kept)
{
    char name[PATH_MAX];
    bool is_beside = (may_move && name_as_old(path, name) && rename(path, name) == 0) ||
                     copy_to_old(path, status, name);
    int result = is_beside ? 0 : copy_to_temporary(path, status, name);
    if (result == 0)
        memcpy(kept, name, sizeof name);
    return result;
}

/* What lies beyond the older file's end goes first, so that a full disk leaves that file whole. */
static int overwrite(const struct output *output, off_t older_size)
{
    off_t size = lseek(output->fd, 0, SEEK_END);
    int fd = size < 0 ? -1 : open(output->target, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return -errno;
    int result = copy_range(output->fd, fd, older_size, size);
    if (result == 0)
        result = copy_range(output->fd, fd, 0, size < older_size ? size : older_size);
    if (ftruncate(fd, result == 0 ? size : older_size) < 0 && result == 0)
        result = -errno;
    return close(fd) < 0 && result == 0 ? -errno : result;
}

/* Renaming is one step, so it is preferred wherever the new file can be all that the older was. */
static int replace(const struct output *output, const struct stat *older, char *kept)
{
    bool may_rename = output->partial && older->st_nlink == 1 &&
                      take_attributes(output->fd, output->target, older);
    int result = kept ? keep_older(output->target, older, may_rename, kept) : 0;
    /* It still fails for a file that is a mount point, as in many containers. */
    if (result < 0 || (may_rename && rename(output->partial, output->target) == 0))
        return result;
    result = overwrite(output, older->st_size);
    if (result == 0 && output->partial)
        unlink(output->partial);
    return result;
}

static int place(const struct output *output, char *kept)
{
    struct stat older;
    if (lstat(output->target, &older) == 0 && S_ISREG(older.st_mode))
        return replace(output, &older, kept);
    if (!output->partial)
        return -ENOENT;
    return rename(output->partial, output->target) < 0 ? -errno : 0;
}

int swvi_output_commit(struct output *output, char *kept)
{
    int result = check_written(output->fd);
    if (result == 0 && output->target && !output->is_placed)
        result = place(output, kept);
    if (result < 0)
        return result;
    output->is_placed = true;
    free(output->partial);
    output->partial = NULL;
    return 0;
}

void swvi_output_free(struct output *output, bool keep_partial)
{
    if (output->partial && !keep_partial)
        unlink(output->partial);
    free(output->partial);
    free(output->target);
    output->partial = output->target = NULL;
}
