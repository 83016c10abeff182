#include "symbols/jit_files/identity.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/proc_stat.h"

/* The IDs that matter come last on their lines: the file system's user, and the innermost pid. */
static uint32_t last_number(const char *line)
{
    const char *tab = strrchr(line, '\t');
    return tab ? (uint32_t)strtoul(tab, NULL, 10) : 0;
}

bool swvi_process_identity(pid_t pid, uid_t *uid, uint32_t *own_pid)
{
    char path[32], *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    FILE *status = swvi_proc_open(path);
    bool found = false;
    for (size_t capacity = 0; status && getline(&line, &capacity, status) > 0;) {
        if (strncmp(line, "Uid:", 4) == 0) {
            *uid = last_number(line);
            *own_pid = (uint32_t)pid;
            found = true;
        } else if (strncmp(line, "NSpid:", 6) == 0) {
            *own_pid = last_number(line);
        }
    }
    free(line);
    if (status)
        fclose(status);
    return found;
}

int swvi_open_map_folder(pid_t pid)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/root" PERF_MAP_FOLDER, pid);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* How long ago the process began, or up to one of /proc's ticks more; 0 if it has gone. */
static uint64_t age_of(pid_t pid)
{
    uint64_t fields[STAT_FIELDS];
    if (!swvi_proc_stat(pid, fields))
        return 0;
    return swvi_clock_ns(CLOCK_BOOTTIME) -
           fields[STAT_START_TIME] * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* The map's state now, and when the file was made, as nearly as its file system knows. */
static struct swvi_map_state look_at_map(int folder, uint32_t pid, uint64_t *born_ns)
{
    char name[32];
    snprintf(name, sizeof name, PERF_MAP_NAME, pid);
    struct statx status;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
        return (struct swvi_map_state){0};
    struct statx_timestamp changed = status.stx_ctime;
    struct statx_timestamp born = status.stx_mask & STATX_BTIME ? status.stx_btime : changed;
    *born_ns = swvi_to_ns((struct timespec){born.tv_sec, born.tv_nsec});
    return (struct swvi_map_state){status.stx_ino, status.stx_size,
                                   swvi_to_ns((struct timespec){changed.tv_sec, changed.tv_nsec}),
                                   0};
}

/*
 * Nobody looked at the maps as this process began, so each counts whole or not at all: its own if
 * it was made since then, and its ancestor's if that has not changed since then.
 */
static void infer_lineage(int folder, uint64_t age_ns, const struct swvi_generation *first,
                          struct swvi_generation *all)
{
    const uint64_t tick_ns = 10 * NS_PER_MS;
    uint64_t began_ns = swvi_clock_ns(CLOCK_REALTIME) - age_ns, born_ns = 0;
    struct swvi_map_state own = look_at_map(folder, all[0].pid, &born_ns);
    all[0].began_ns = swvi_clock_ns(CLOCK_MONOTONIC) - age_ns;
    if (born_ns + tick_ns < began_ns)
        all[0].before = own;
    if (!first)
        return;
    all[1] = *first;
    all[1].left_ns = all[0].began_ns;
    struct swvi_map_state ancestors = look_at_map(folder, first->pid, &born_ns);
    if (ancestors.changed_ns + tick_ns < began_ns)
        all[1].after = ancestors;
}

bool swvi_jit_process_find(pid_t pid, const struct swvi_generation *first,
                           struct swvi_jit_process *process)
{
    *process = (struct swvi_jit_process){.pid = pid};
    struct swvi_generation *all = process->lineage.generations;
    struct stat status;
    int folder = swvi_open_map_folder(pid);
    bool found = folder >= 0 && fstat(folder, &status) == 0 &&
                 swvi_process_identity(pid, &process->uid, &all->pid);
    if (found) {
        process->lineage.folder_device = status.st_dev;
        process->lineage.folder_inode = status.st_ino;
        if (first && first->pid == all->pid)
            *all = *first;
        else
            infer_lineage(folder, age_of(pid), first, all);
    }
    if (folder >= 0)
        close(folder);
    return found;
}
