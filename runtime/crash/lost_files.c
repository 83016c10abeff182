#include "runtime/crash/lost_files.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>

#include "base/mapped_file.h"

#define DELETED " (deleted)"

struct lost_files {
    size_t count;
    uintptr_t starts[JOB_MOST_LOST_FILES];
};

/* Of a line of /proc/self/maps: the address that it begins with, and its last characters. */
struct line {
    uintptr_t start;
    bool is_past_start;
    char ending[sizeof DELETED - 1];
};

static bool has_module_at(const struct swvi_report *report, uintptr_t start)
{
    size_t at = sizeof(struct swvi_wire_header) + sizeof(struct swvi_wire_record);
    for (size_t taken = 1; taken && at < report->wire_size;
         at += taken + sizeof(struct swvi_wire_record)) {
        swv_frame frame;
        swv_module module;
        taken = swvi_wire_frame_read(report->wire + at, report->wire_size - at, &frame, &module);
        if (taken && frame.module && module.start == start)
            return true;
    }
    return false;
}

static void add_character(struct line *line, char character)
{
    line->is_past_start |= character == '-';
    if (!line->is_past_start)
        line->start =
            16 * line->start + (character <= '9' ? character - '0' : character - 'a' + 10);
    memmove(line->ending, line->ending + 1, sizeof line->ending - 1);
    line->ending[sizeof line->ending - 1] = character;
}

static void list_lost_files(const struct swvi_report *report, struct lost_files *lost)
{
    long maps = SYSTEM(openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    struct line line = {0};
    char block[4096] = "";
    for (long size; (size = SYSTEM(read, maps, block, sizeof block)) > 0;) {
        for (const char *at = block; at < block + size; at++) {
            if (*at != '\n') {
                add_character(&line, *at);
                continue;
            }
            if (memcmp(line.ending, DELETED, sizeof line.ending) == 0 &&
                lost->count < JOB_MOST_LOST_FILES && has_module_at(report, line.start))
                lost->starts[lost->count++] = line.start;
            line = (struct line){0};
        }
    }
    SYSTEM(close, maps);
}

/*
 * The copies are made by a child that has our descriptors and memory of its own. There no other
 * thread can unload a library meanwhile, and nothing is locked.
 */
bool swvi_lost_files_prepare(struct swvi_job *job)
{
    struct lost_files lost = {0};
    list_lost_files(job->report, &lost);
    long child = lost.count ? SYSTEM(clone, CLONE_FILES) : -1;
    if (child == 0) {
        for (size_t i = 0; i < lost.count; i++)
            SYSTEM(fcntl, swvi_mapped_file_copy(lost.starts[i]), F_SETFD, 0);
        SYSTEM(exit, 0);
    }
    if (child > 0)
        SYSTEM(wait4, child, NULL, __WCLONE);
    return true;
}
