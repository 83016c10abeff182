/* Reading /proc/PID/maps. */
#ifndef SWV_SYMBOLS_MAPS_H
#define SWV_SYMBOLS_MAPS_H

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/util.h"

struct mapping {
    uintptr_t start, end;
    uint64_t offset;
    ino_t inode;
    bool writable, executable, shared;
    char path[PATH_MAX]; /* ends in " (deleted)" if the file has no name any more */
};

/* NULL if the process is gone, or not ours to look at. End with fclose. */
FILE *swvi_maps_open(pid_t pid);
bool swvi_maps_next(FILE *maps, struct mapping *mapping);

#endif
