#include "symbols/maps.h"

#include <stdlib.h>
#include <string.h>

#include "base/proc_open.h"

FILE *swvi_maps_open(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    return swvi_proc_open(path);
}

/* A line is "START-END rwxp OFFSET DEVICE INODE PATH". */
static bool parse(char *at, struct mapping *mapping)
{
    mapping->start = strtoull(at, &at, 16);
    mapping->end = strtoull(at + (*at == '-'), &at, 16);
    if (strlen(at) < sizeof " rwxp ")
        return false;
    mapping->writable = at[2] == 'w';
    mapping->executable = at[3] == 'x';
    mapping->shared = at[4] == 's';
    mapping->offset = strtoull(at + 5, &at, 16);
    at += strspn(at, " ");
    mapping->inode = strtoull(at + strcspn(at, " "), &at, 10);
    at += strspn(at, " ");
    snprintf(mapping->path, sizeof mapping->path, "%.*s", (int)strcspn(at, "\n"), at);
    return true;
}

bool swvi_maps_next(FILE *maps, struct mapping *mapping)
{
    char *line = NULL;
    size_t capacity = 0;
    bool found = getline(&line, &capacity, maps) > 0 && parse(line, mapping);
    free(line);
    return found;
}
