/* For a recorded program that watches what its recorder does. */
#ifndef SWV_TESTS_CLI_OWN_RING_H
#define SWV_TESTS_CLI_OWN_RING_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/sampler/ring.h"

/* The agent's ring in this process, or NULL. */
static inline const struct swvi_ring *find_ring(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    uintptr_t found = 0;
    for (char line[512]; maps && !found && fgets(line, sizeof line, maps);)
        if (strstr(line, "memfd:stackweave"))
            found = strtoul(line, NULL, 16);
    if (maps)
        fclose(maps);
    return (const struct swvi_ring *)found;
}

#endif
