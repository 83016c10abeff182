#include "profile/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool swvi_output_is_special(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

/* Absolute, because a host may change its directory while it is being profiled. */
static char *resolve(const char *path)
{
    char *target = realpath(path, NULL);
    if (target || errno != ENOENT)
        return target;
    char *copy = strdup(path), *folder = copy ? realpath(dirname(copy), NULL) : NULL;
    const char *slash = strrchr(path, '/');
    if (folder && asprintf(&target, "%s/%s", folder, slash ? slash + 1 : path) < 0)
        target = NULL;
    free(folder);
    free(copy);
    return target;
}

static int create(struct output *output, char *name)
{
    if (!name)
        return -ENOMEM;
    output->fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (output->fd < 0) {
        int code = -errno;
        free(name);
        return code;
    }
    output->partial = name;
    return 0;
}

static int create_beside(struct output *output)
{
    const char *name = strrchr(output->target, '/') + 1;
    int result = -EEXIST;
    for (int attempt = 0; result == -EEXIST && attempt < 1000; attempt++) {
        char *partial;
        if (asprintf(&partial, "%.*s%.200s.%d-%d.part", (int)(name - output->target),
                     output->target, name, getpid(), attempt) < 0)
            return -ENOMEM;
        result = create(output, partial);
    }
    return result;
}

static int open_regular(struct output *output, bool early)
{
    struct stat older;
    if (stat(output->target, &older) < 0) {
        if (errno != ENOENT)
            return -errno;
        int result = early ? create(output, strdup(output->target)) : -EEXIST;
        return result == -EEXIST ? create_beside(output) : result;
    }
    if (S_ISDIR(older.st_mode))
        return -EISDIR;
    if (faccessat(AT_FDCWD, output->target, W_OK, AT_EACCESS) < 0)
        return -errno;
    int result = create_beside(output);
    if (result == 0)
        fchmod(output->fd, older.st_mode & 0777); /* some file systems have no modes */
    return result;
}

int swvi_output_open(struct output *output, const char *path, bool early)
{
    *output = (struct output){.fd = -1};
    if (swvi_output_is_special(path)) {
        output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        return output->fd < 0 ? -errno : 0;
    }
    output->target = resolve(path);
    int result = output->target ? open_regular(output, early) : -errno;
    if (result < 0)
        swvi_output_free(output, false);
    return result;
}

int swvi_output_commit(struct output *output)
{
    if (output->partial && rename(output->partial, output->target) < 0)
        return -errno;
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
