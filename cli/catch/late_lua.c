/* Calibrating the Luas that a program loaded after it began: it is in no state to do so itself. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/catch/catch.h"
#include "cli/cli.h"
#include "cli/late_vms.h"
#include "sampler/crash/wire.h"

/* The file whose first byte a line of /proc/PID/maps maps, or NULL. */
static const char *mapped_file(char *line, uint64_t *address)
{
    uint64_t offset;
    line[strcspn(line, "\n")] = '\0';
    bool parsed = sscanf(line, "%" SCNx64 "-%*x %*s %" SCNx64, address, &offset) == 2;
    return parsed && offset == 0 ? strchr(line, '/') : NULL;
}

int swvi_catch_find_lua(pid_t pid)
{
    char maps_path[32], *line = NULL;
    snprintf(maps_path, sizeof maps_path, "/proc/%d/maps", pid);
    FILE *maps = fopen(maps_path, "re");
    if (!maps)
        return SWVI_EXIT_FAILURE;
    static struct swvi_wire_lua found[WIRE_MAX_LUAS];
    size_t count = 0, room = 0;
    while (count < WIRE_MAX_LUAS && getline(&line, &room, maps) > 0) {
        const char *path = mapped_file(line, &found[count].bias);
        if (!path || !swvi_file_defines_lua(path))
            continue;
        struct swvi_calibrated calibrated;
        swvi_calibrate_apart(path, 0, &calibrated);
        if (calibrated.result == 0)
            found[count++].calibration = calibrated.calibration;
    }
    free(line);
    fclose(maps);
    size_t size = count * sizeof *found;
    bool sent =
        ftruncate(STDIN_FILENO, 0) == 0 && pwrite(STDIN_FILENO, found, size, 0) == (ssize_t)size;
    return sent ? 0 : SWVI_EXIT_FAILURE;
}
