#include "cli/record/series.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"

#define NUMBER_MARK "%n"

struct swvi_written_file {
    uint64_t number;
    uint64_t identity; /* see identity_of */
};

bool swvi_series_is_numbered(const char *path)
{
    return strstr(basename(path), NUMBER_MARK) != NULL;
}

/* Returns false if the path would be too long. */
static bool name_file(const char *pattern, uint64_t number, char path[static PATH_MAX])
{
    int length = 0;
    for (const char *mark = basename(pattern); (mark = strstr(mark, NUMBER_MARK));) {
        length += snprintf(path + length, (size_t)(PATH_MAX - length), "%.*s%" PRIu64,
                           (int)(mark - pattern), pattern, number);
        pattern = mark += strlen(NUMBER_MARK);
        if (length >= PATH_MAX)
            return false;
    }
    return length + snprintf(path + length, (size_t)(PATH_MAX - length), "%s", pattern) < PATH_MAX;
}

/* Differs for a file that has taken this one's place, or been written over it. 0 if none is there.
 */
static uint64_t identity_of(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return 0;
    uint64_t facts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                        swvi_to_ns(status.st_mtim)};
    return swvi_hash_bytes(0, facts, sizeof facts) | 1;
}

/* An earlier run may have had the same names. Nothing of it is replaced, not even a FILE.old. */
static bool set_aside(const char *path, bool quiet)
{
    if (!identity_of(path))
        return true;
    char aside[PATH_MAX + 32];
    snprintf(aside, sizeof aside, "%s.old", path);
    for (unsigned count = 2; identity_of(aside); count++)
        snprintf(aside, sizeof aside, "%s.old.%u", path, count);
    if (rename(path, aside) != 0) {
        swvi_error("cannot write %s: the older one cannot be renamed: %s", path, strerror(errno));
        return false;
    }
    if (!quiet)
        swvi_say("the older %s is now %s", path, basename(aside));
    return true;
}

/* A file that somebody has moved, replaced or changed is no longer ours to delete. */
static void delete_if_ours(const char *pattern, const struct swvi_written_file *file)
{
    char path[PATH_MAX];
    if (file->identity && name_file(pattern, file->number, path) &&
        identity_of(path) == file->identity && unlink(path) != 0)
        swvi_warn("cannot delete %s: %s", path, strerror(errno));
}

/* The oldest file goes only once the new one is whole. */
static bool add_file(struct swvi_series *series, size_t index, const swv_profile *profile)
{
    const char *pattern = series->outputs->paths.items[index];
    if (!swvi_series_is_numbered(pattern))
        return swvi_outputs_save_file(series->outputs, profile, pattern);
    struct swvi_written *written = &series->written[index];
    if (series->keep && !written->files)
        written->files = calloc(series->keep, sizeof *written->files);
    char path[PATH_MAX];
    bool has_memory = written->files || !series->keep;
    if (!has_memory || !name_file(pattern, series->number, path)) {
        swvi_error("cannot write %s: %s", pattern, strerror(has_memory ? ENAMETOOLONG : ENOMEM));
        return false;
    }
    if (!set_aside(path, series->outputs->quiet) ||
        !swvi_outputs_save_file(series->outputs, profile, path))
        return false;
    if (series->keep) {
        struct swvi_written_file *oldest = &written->files[written->count++ % series->keep];
        delete_if_ours(pattern, oldest);
        *oldest = (struct swvi_written_file){series->number, identity_of(path)};
    }
    return true;
}

bool swvi_series_add(struct swvi_series *series, const swv_profile *profile)
{
    bool saved = true;
    series->number++;
    for (size_t i = 0; i < series->outputs->paths.count; i++)
        saved &= add_file(series, i, profile);
    return saved;
}

void swvi_series_free(struct swvi_series *series)
{
    for (size_t i = 0; i < ARRAY_LENGTH(series->written); i++)
        free(series->written[i].files);
}
