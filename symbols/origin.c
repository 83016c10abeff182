#include "symbols/origin.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "base/proc_stat.h"

enum {
    FORKED_WITHOUT_EXEC = 0x40, /* the kernel's PF_FORKNOEXEC */
    STAT_SESSION = 6,
    MAX_ANCESTORS = 256
};

/* Rounded up, as /proc counts in ticks: a file written just before the start must predate it. */
static uint64_t real_time_of(uint64_t ticks_since_boot)
{
    struct timespec now, since_boot;
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    clock_gettime(CLOCK_REALTIME, &now);
    return swvi_to_ns(now) - swvi_to_ns(since_boot) +
           (ticks_since_boot + 1) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

/*
 * Whether a forked child still runs its parent's image: their stacks then start at one address.
 * /proc withholds that address for another user's process. The session is compared then, which
 * tells a worker's master from the init that has adopted a daemon.
 */
static bool is_same_image(const uint64_t *child, const uint64_t *parent)
{
    int field =
        child[STAT_START_STACK] && parent[STAT_START_STACK] ? STAT_START_STACK : STAT_SESSION;
    return child[field] == parent[field];
}

/*
 * A forked worker holds all that its ancestors loaded, so its image began with the ancestor that
 * ran exec. If that ancestor is gone, as a daemon's is, the best that can be known is the start of
 * the oldest ancestor that still runs this image.
 */
static uint64_t read_start_time(pid_t pid)
{
    uint64_t oldest[STAT_FIELDS], parent[STAT_FIELDS];
    if (!swvi_proc_stat(pid, oldest))
        return 0;
    for (int generation = 0; generation < MAX_ANCESTORS; generation++) {
        if (!(oldest[STAT_FLAGS] & FORKED_WITHOUT_EXEC) ||
            !swvi_proc_stat((pid_t)oldest[STAT_PARENT], parent) || !is_same_image(oldest, parent))
            return real_time_of(oldest[STAT_START_TIME]);
        memcpy(oldest, parent, sizeof oldest);
    }
    return 0;
}

/*
 * This process's origin. It is noted when the library is loaded, since the host may later change
 * its directory, or fork and lose its parent.
 */
static struct {
    pthread_once_t once;
    uint64_t started;
    char directory[PATH_MAX], shell_directory[PATH_MAX];
} own = {.once = PTHREAD_ONCE_INIT};

static void note_own_origin(void)
{
    own.started = read_start_time(getpid());
    if (!getcwd(own.directory, sizeof own.directory))
        own.directory[0] = '\0';
    const char *shell_directory = getenv("PWD");
    snprintf(own.shell_directory, sizeof own.shell_directory, "%s",
             shell_directory ? shell_directory : "");
}

__attribute__((constructor)) static void on_load(void)
{
    int saved_errno = errno;
    pthread_once(&own.once, note_own_origin);
    errno = saved_errno;
}

static const char *intern_directory(struct pool *pool, const char *path)
{
    return *path == '/' ? swvi_intern(pool, path) : NULL;
}

static NOINLINE const char *read_directory(struct pool *pool, pid_t pid)
{
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/cwd", pid);
    ssize_t length = readlink(link, path, sizeof path - 1);
    path[length > 0 ? length : 0] = '\0';
    return intern_directory(pool, path);
}

static const char *read_shell_directory(struct pool *pool, pid_t pid)
{
    char path[32], *entry = NULL;
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    FILE *file = swvi_proc_open(path);
    if (!file)
        return NULL;
    const char *found = NULL;
    for (size_t capacity = 0; !found && getdelim(&entry, &capacity, '\0', file) > 0;)
        if (strncmp(entry, "PWD=", 4) == 0)
            found = intern_directory(pool, entry + 4);
    free(entry);
    fclose(file);
    return found;
}

struct origin swvi_origin_find(struct pool *pool, pid_t pid)
{
    if (pid != getpid())
        return (struct origin){read_start_time(pid), read_directory(pool, pid),
                               read_shell_directory(pool, pid)};
    pthread_once(&own.once, note_own_origin);
    return (struct origin){own.started, intern_directory(pool, own.directory),
                           intern_directory(pool, own.shell_directory)};
}
