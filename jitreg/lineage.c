#include "jitreg/lineage.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct swvi_map_state look_at_map(uint32_t pid, bool may_read)
{
    char path[40];
    snprintf(path, sizeof path, PERF_MAP_FOLDER "/" PERF_MAP_NAME, pid);
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return (struct swvi_map_state){0};
    struct swvi_map_state state = swvi_map_state_of(&status);
    int fd = may_read ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd >= 0) {
        state.digest = swvi_map_digest(fd, state.size);
        close(fd);
    }
    return state;
}

static void begin_generation(struct swvi_lineage *lineage, bool may_read)
{
    struct stat folder = {0};
    stat(PERF_MAP_FOLDER, &folder);
    lineage->folder_device = folder.st_dev;
    lineage->folder_inode = folder.st_ino;
    uint32_t pid = (uint32_t)getpid();
    lineage->generations[0] = (struct swvi_generation){.pid = pid,
                                                       .began_ns = swvi_clock_ns(CLOCK_MONOTONIC),
                                                       .before = look_at_map(pid, may_read)};
}

void swvi_lineage_begin(struct swvi_lineage *lineage)
{
    *lineage = (struct swvi_lineage){0};
    begin_generation(lineage, true);
}

void swvi_lineage_before_fork(struct swvi_lineage *lineage)
{
    struct swvi_generation *own = lineage->generations;
    own->after = look_at_map(own->pid, false);
    own->left_ns = swvi_clock_ns(CLOCK_MONOTONIC);
}

void swvi_lineage_in_child(struct swvi_lineage *lineage)
{
    struct swvi_generation *all = lineage->generations;
    memmove(all + 1, all, (MAX_GENERATIONS - 1) * sizeof *all);
    begin_generation(lineage, false);
}
