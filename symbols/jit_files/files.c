#include "symbols/jit_files/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "jitreg/jitdump.h"
#include "symbols/jit_files/identity.h"
#include "symbols/jit_files/jitdump.h"
#include "symbols/jit_files/perf_map.h"
#include "symbols/maps.h"

/* A file's times come from a clock that lags by up to a tick, and a tick is at most 10 ms. */
#define STAMP_LAG_NS (11 * NS_PER_MS)
#define MAX_MAP_SIZE (UINT64_C(1) << 30)

/* LLVM makes a folder for each run, with a name that begins so. */
#define RUN_FOLDER "llvm-IR-jit-"

/* They stay open, since a process may delete its files as it ends. */
struct open_files {
    FILE *map, *dump;
    bool dump_is_in_run_folder;
};

struct swvi_jit_files {
    struct swvi_jit_process process;
    uid_t later_uid;    /* that the process has changed to, or else its first */
    bool shares_folder; /* its /tmp is ours */
    int folder;         /* if not, that is open here; or -1 */
    bool has_looked;    /* for dumps */
    struct open_files of[MAX_GENERATIONS];
    VECTOR(struct swvi_growth) growth; /* of the process's own map */
    uint64_t polled_ns;
    char *refusal;
};

static bool is_their_folder(const struct swvi_jit_files *files, const struct stat *status)
{
    return status->st_dev == files->process.lineage.folder_device &&
           status->st_ino == files->process.lineage.folder_inode;
}

struct swvi_jit_files *swvi_jit_files_open(const struct swvi_jit_process *process)
{
    struct swvi_jit_files *files = malloc(sizeof *files);
    if (!files)
        return NULL;
    *files = (struct swvi_jit_files){.process = *process, .later_uid = process->uid, .folder = -1};
    struct stat status;
    files->shares_folder = stat(PERF_MAP_FOLDER, &status) == 0 && is_their_folder(files, &status);
    if (files->shares_folder)
        return files;
    /* The descriptor keeps the folder within reach after the process and its mounts have gone. */
    int folder = swvi_open_map_folder(process->pid);
    if (folder >= 0 && fstat(folder, &status) == 0 && is_their_folder(files, &status))
        files->folder = folder;
    else if (folder >= 0)
        close(folder);
    return files;
}

void swvi_jit_files_close(struct swvi_jit_files *files)
{
    if (!files)
        return;
    for (size_t i = 0; i < MAX_GENERATIONS; i++) {
        if (files->of[i].map)
            fclose(files->of[i].map);
        if (files->of[i].dump)
            fclose(files->of[i].dump);
    }
    if (files->folder >= 0)
        close(files->folder);
    free(files->growth.items);
    free(files->refusal);
    free(files);
}

const char *swvi_jit_files_refusal(const struct swvi_jit_files *files)
{
    return files->refusal;
}

void swvi_jit_files_replace(struct swvi_jit_files *files, const struct swvi_generation *successor)
{
    struct swvi_generation *own = files->process.lineage.generations;
    if (own->left_ns)
        return;
    own->left_ns = successor->began_ns;
    own->after = successor->before;
    files->process.pid = 0;
}

static const char *objection_to(const struct swvi_jit_files *files, const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return S_ISLNK(status->st_mode) ? "it is a symbolic link" : "it is not a plain file";
    if (status->st_nlink > 1)
        return "it has a second name";
    if (status->st_uid != files->process.uid && status->st_uid != files->later_uid)
        return "it belongs to another user";
    return NULL;
}

/* The file is judged before it is opened, since opening a FIFO or a device has effects. */
static FILE *open_trusted(struct swvi_jit_files *files, int folder, const char *path)
{
    struct stat named, opened;
    if (fstatat(folder, path, &named, AT_SYMLINK_NOFOLLOW) < 0)
        return NULL;
    const char *objection = objection_to(files, &named);
    int fd = objection ? -1 : openat(folder, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        objection = objection ? objection : strerror(errno);
        if (!files->refusal &&
            asprintf(&files->refusal, "%s was not read: %s", basename(path), objection) < 0)
            files->refusal = NULL;
        return NULL;
    }
    FILE *file = fstat(fd, &opened) == 0 && !objection_to(files, &opened) ? fdopen(fd, "r") : NULL;
    if (!file)
        close(fd);
    return file;
}

static FILE *open_in_folder(struct swvi_jit_files *files, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, PERF_MAP_FOLDER "/%s", name);
    if (files->shares_folder)
        return open_trusted(files, AT_FDCWD, path);
    return files->folder >= 0 ? open_trusted(files, files->folder, name) : NULL;
}

/* Returns the map, with its state. One that has been deleted gives way to a new one. */
static FILE *find_map(struct swvi_jit_files *files, size_t generation, struct swvi_map_state *state)
{
    FILE **map = &files->of[generation].map;
    struct stat status;
    if (!*map || (fstat(fileno(*map), &status) == 0 && !status.st_nlink)) {
        char name[32];
        snprintf(name, sizeof name, PERF_MAP_NAME,
                 files->process.lineage.generations[generation].pid);
        FILE *found = open_in_folder(files, name);
        if (found && *map)
            fclose(*map);
        if (found && *map && !generation)
            files->growth.count = 0;
        *map = found ? found : *map;
    }
    if (!*map || fstat(fileno(*map), &status) < 0)
        return NULL;
    *state = swvi_map_state_of(&status);
    return *map;
}

/* A time by which a change to a file had been made, from its stamp. */
static uint64_t monotonic_time_of(uint64_t stamp_ns)
{
    uint64_t real_ns = swvi_clock_ns(CLOCK_REALTIME), now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    uint64_t age_ns = real_ns > stamp_ns + STAMP_LAG_NS ? real_ns - stamp_ns - STAMP_LAG_NS : 0;
    return age_ns < now_ns ? now_ns - age_ns : 0;
}

/* A time at which a file did not exist yet, or 0 if its file system keeps no such time. */
static uint64_t time_before_birth(FILE *file)
{
    struct statx status;
    if (statx(fileno(file), "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0 ||
        !(status.stx_mask & STATX_BTIME))
        return 0;
    struct timespec born = {status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
    /* In this order, a delay between the two readings only makes the answer earlier. */
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    uint64_t age_ns = swvi_clock_ns(CLOCK_REALTIME) - swvi_to_ns(born);
    return age_ns < now_ns ? now_ns - age_ns : 0;
}

static void note_growth(struct swvi_jit_files *files, FILE *map, const struct swvi_map_state *state)
{
    __typeof__(files->growth) *growth = &files->growth;
    uint64_t known = growth->count ? growth->items[growth->count - 1].size : 0;
    if (state->size < known)
        growth->count = 0;
    if (state->size == known || !swvi_array_reserve(&growth->items, &growth->capacity,
                                                    growth->count + 1, sizeof *growth->items))
        return;
    uint64_t unborn_ns = time_before_birth(map);
    uint64_t absent_ns = unborn_ns > files->polled_ns ? unborn_ns : files->polled_ns;
    growth->items[growth->count++] =
        (struct swvi_growth){state->size, {absent_ns, monotonic_time_of(state->changed_ns)}};
}

static void keep_dump(struct swvi_jit_files *files, size_t generation, const char *path)
{
    struct open_files *open = &files->of[generation];
    if (open->dump)
        return;
    open->dump = open_trusted(files, AT_FDCWD, path);
    open->dump_is_in_run_folder = open->dump && strstr(path, "/" RUN_FOLDER);
}

static void dump_name(const struct swvi_jit_files *files, size_t generation, char name[static 32])
{
    snprintf(name, 32, JITDUMP_NAME, files->process.lineage.generations[generation].pid);
}

/* A JIT maps its dump, which is how perf learns of it too. */
static void find_mapped_dumps(struct swvi_jit_files *files)
{
    FILE *maps = swvi_maps_open(files->process.pid);
    for (struct mapping each; maps && swvi_maps_next(maps, &each);) {
        for (size_t i = 0; i < MAX_GENERATIONS && strstr(each.path, ".dump"); i++) {
            char name[32], path[PATH_MAX + 32];
            dump_name(files, i, name);
            if (strcmp(basename(each.path), name) != 0)
                continue;
            /* The kernel spells the path from our root if it can, and else from the process's. */
            snprintf(path, sizeof path, "/proc/%d/root%s", files->process.pid, each.path);
            struct stat status;
            bool is_ours = lstat(each.path, &status) == 0 && status.st_ino == each.inode;
            keep_dump(files, i, is_ours ? each.path : path);
        }
    }
    if (maps)
        fclose(maps);
}

static bool changed_since(const char *path, uint64_t time_ns)
{
    struct stat status;
    return lstat(path, &status) == 0 && monotonic_time_of(swvi_to_ns(status.st_ctim)) >= time_ns;
}

static void try_dump_in(struct swvi_jit_files *files, size_t generation, const char *folder)
{
    char name[32], path[PATH_MAX];
    dump_name(files, generation, name);
    if (folder && *folder && snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX &&
        changed_since(path, files->process.lineage.generations[generation].began_ns))
        keep_dump(files, generation, path);
}

static void try_run_folders(struct swvi_jit_files *files, size_t generation, const char *top)
{
    char pattern[PATH_MAX];
    glob_t found;
    if (!top || snprintf(pattern, sizeof pattern, "%s/.debug/jit/" RUN_FOLDER "*", top) >= PATH_MAX)
        return;
    if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            try_dump_in(files, generation, found.gl_pathv[i]);
    globfree(&found);
}

/* For a process that has gone, or does not map its dump: the places where JITs put them. */
static void guess_dump(struct swvi_jit_files *files, size_t generation)
{
    const char *chosen = getenv("JITDUMPDIR");
    char name[32];
    dump_name(files, generation, name);
    if (files->shares_folder) {
        try_dump_in(files, generation, chosen);
        try_dump_in(files, generation, files->process.directory);
        try_dump_in(files, generation, PERF_MAP_FOLDER);
        try_run_folders(files, generation, chosen ? chosen : getenv("HOME"));
    } else {
        files->of[generation].dump = open_in_folder(files, name);
    }
}

static void look_at_process(struct swvi_jit_files *files)
{
    swvi_process_identity(files->process.pid, &files->later_uid, &(uint32_t){0});
    find_mapped_dumps(files);
    files->has_looked = true;
}

void swvi_jit_files_poll(struct swvi_jit_files *files)
{
    if (!files->has_looked)
        look_at_process(files);
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    struct swvi_map_state state;
    FILE *map = find_map(files, 0, &state);
    if (map)
        note_growth(files, map, &state);
    files->polled_ns = now_ns;
}

/* Whether the map still begins with what it held then, as far as can be told. */
static bool begins_with(FILE *map, const struct swvi_map_state *now,
                        const struct swvi_map_state *then)
{
    return now->inode == then->inode && now->size >= then->size &&
           (!then->digest || then->digest == swvi_map_digest(fileno(map), then->size));
}

/* Where the generation's own lines begin. A map that changed but did not grow was written anew. */
static uint64_t end_of_stale_lines(FILE *map, const struct swvi_map_state *now,
                                   const struct swvi_map_state *before)
{
    bool is_new = now->size == before->size && now->changed_ns != before->changed_ns;
    return !is_new && begins_with(map, now, before) ? before->size : 0;
}

static void read_map(struct swvi_jit_files *files, size_t index, bool has_ended,
                     struct swvi_jit_names *names)
{
    const struct swvi_generation *generation = &files->process.lineage.generations[index];
    struct swvi_map_state now;
    FILE *map = find_map(files, index, &now);
    if (!map || (generation->left_ns && !begins_with(map, &now, &generation->after)))
        return;
    struct swvi_map_part part = {.start = end_of_stale_lines(map, &now, &generation->before),
                                 .growth = files->growth.items,
                                 .growth_count = files->growth.count,
                                 .is_finished = has_ended && !index};
    struct swvi_growth whole = {
        generation->after.size,
        {time_before_birth(map), monotonic_time_of(generation->after.changed_ns)}};
    if (generation->left_ns) {
        part.growth = &whole;
        part.growth_count = 1;
    }
    /* Drops what stdio has buffered, since the map may have been written anew. */
    fflush(map);
    if (now.size <= MAX_MAP_SIZE)
        swvi_perf_map_read(map, &part, names);
}

static void read_dump(struct swvi_jit_files *files, size_t index, struct swvi_jit_names *names)
{
    const struct swvi_generation *generation = &files->process.lineage.generations[index];
    struct open_files *open = &files->of[index];
    if (!open->dump)
        guess_dump(files, index);
    struct stat status;
    if (!open->dump || fstat(fileno(open->dump), &status) < 0)
        return;
    struct swvi_dump_part part = {.pid = generation->pid,
                                  .from_ns = generation->began_ns,
                                  .until_ns = generation->left_ns ? generation->left_ns : FOREVER,
                                  .now_ns = swvi_clock_ns(CLOCK_MONOTONIC) + 60 * NS_PER_SECOND,
                                  .has_shifted_lines = open->dump_is_in_run_folder};
    uint64_t written_ns = monotonic_time_of(swvi_to_ns(status.st_ctim));
    if (written_ns >= part.from_ns + STAMP_LAG_NS && written_ns <= part.until_ns)
        part.written_ns = written_ns;
    fflush(open->dump);
    swvi_jitdump_read(open->dump, &part, names);
}

void swvi_jit_files_read(struct swvi_jit_files *files, bool has_ended, struct swvi_jit_names *names)
{
    look_at_process(files);
    swvi_jit_files_poll(files);
    for (size_t i = MAX_GENERATIONS; i-- > 0;) {
        if (!files->process.lineage.generations[i].pid)
            continue;
        read_map(files, i, has_ended, names);
        read_dump(files, i, names);
    }
}
