/*
 * Which lines of which perf maps speak of a process image. A map is named by a process ID and
 * outlives its process, so the image may find another's lines there already. A forked child also
 * holds the code that its parent had described by then. Only the process itself can note these
 * moments exactly, so it does, and whoever reads the maps later is given the notes.
 */
#ifndef SWV_JITREG_LINEAGE_H
#define SWV_JITREG_LINEAGE_H

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"

#define PERF_MAP_FOLDER "/tmp"
#define PERF_MAP_NAME "perf-%" PRIu32 ".map"

/* A perf map at one moment. All zero if there was none. */
struct swvi_map_state {
    uint64_t inode, size;
    uint64_t changed_ns; /* its ctime */
    uint64_t digest;     /* see swvi_map_digest; 0 if the file was not read */
};

/* One process's part in an image. Times are on CLOCK_MONOTONIC. */
struct swvi_generation {
    uint32_t pid; /* as the process itself sees it */
    uint32_t unused;
    uint64_t began_ns;
    uint64_t left_ns;             /* when the next generation was forked from it, or 0 */
    struct swvi_map_state before; /* at began_ns */
    struct swvi_map_state after;  /* at left_ns */
};

enum {
    MAX_GENERATIONS = 6
};

struct swvi_lineage {
    uint64_t folder_device, folder_inode; /* of the process's PERF_MAP_FOLDER */
    /* The process, its parent, and so on back to the exec. Those not in use have no pid. */
    struct swvi_generation generations[MAX_GENERATIONS];
};

/* Call it as an image begins. It makes only system calls that the loader has made too. */
void swvi_lineage_begin(struct swvi_lineage *lineage);

/*
 * The two halves of a fork. The parent looks at its own map, since it may have written more by the
 * time that the child runs. Beyond getpid and the clock, these only call stat.
 */
void swvi_lineage_before_fork(struct swvi_lineage *lineage);
void swvi_lineage_in_child(struct swvi_lineage *lineage);

static inline struct swvi_map_state swvi_map_state_of(const struct stat *status)
{
    return (struct swvi_map_state){.inode = status->st_ino,
                                   .size = (uint64_t)status->st_size,
                                   .changed_ns = swvi_to_ns(status->st_ctim)};
}

/* A hash of the last bytes before an offset, by which a map that grew is told from a new one. */
static inline uint64_t swvi_map_digest(int fd, uint64_t offset)
{
    char bytes[512];
    size_t size = offset < sizeof bytes ? offset : sizeof bytes;
    ssize_t got = pread(fd, bytes, size, (off_t)(offset - size));
    return got < 0 ? 0 : swvi_hash_bytes(0, bytes, (size_t)got) | 1;
}

#endif
