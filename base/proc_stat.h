/* The numbers in /proc/PID/stat. Not signal-safe. */
#ifndef SWV_BASE_PROC_STAT_H
#define SWV_BASE_PROC_STAT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include "base/proc_open.h"

/* As proc(5) numbers them. Times are in ticks of _SC_CLK_TCK. */
enum {
    STAT_STATE = 3, /* a letter */
    STAT_PARENT,
    STAT_FLAGS = 9,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME,
    STAT_CHILDREN_USER_TIME,
    STAT_CHILDREN_SYSTEM_TIME,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_START_STACK = 28,
    STAT_BLOCKED = 32, /* the first 31 signals of the mask */
    STAT_PROCESSOR = 39,
    STAT_FIELDS
};

static inline bool swvi_proc_stat_at(const char *path, uint64_t fields[static STAT_FIELDS])
{
    char text[1024];
    memset(fields, 0, STAT_FIELDS * sizeof *fields);
    FILE *file = swvi_proc_open(path);
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    /* Field 2 is the command's name in brackets, and may itself hold spaces and brackets. */
    const char *name_end = strrchr(text, ')'), *at = name_end;
    for (int field = 3; at && field < STAT_FIELDS && (at = strchr(at + 1, ' ')); field++)
        fields[field] = field == STAT_STATE ? (unsigned char)at[1] : strtoull(at, NULL, 10);
    return name_end != NULL;
}

/* Returns false if the process is gone. What the kernel withholds, or does not have, is 0. */
static inline bool swvi_proc_stat(pid_t pid, uint64_t fields[static STAT_FIELDS])
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    return swvi_proc_stat_at(path, fields);
}

/* The same for one of its threads. */
static inline bool swvi_proc_thread_stat(pid_t pid, pid_t tid, uint64_t fields[static STAT_FIELDS])
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", pid, tid);
    return swvi_proc_stat_at(path, fields);
}

#endif
