/* Calibrating the Luas that a program loaded after it began: it is in no state to do so itself. */
#include <unistd.h>

#include "cli/catch/catch.h"
#include "cli/cli.h"
#include "cli/late_vms.h"
#include "runtime/crash/wire.h"
#include "symbols/maps.h"

int swvi_catch_find_lua(pid_t pid)
{
    FILE *maps = swvi_maps_open(pid);
    if (!maps)
        return SWVI_EXIT_FAILURE;
    static struct swvi_wire_lua found[WIRE_MAX_LUAS];
    size_t count = 0;
    struct mapping mapping;
    while (count < WIRE_MAX_LUAS && swvi_maps_next(maps, &mapping)) {
        if (mapping.offset || mapping.path[0] != '/' || !swvi_file_defines_lua(mapping.path))
            continue;
        struct swvi_calibrated calibrated;
        swvi_calibrate_apart(mapping.path, 0, &calibrated);
        if (calibrated.result == 0)
            found[count++] = (struct swvi_wire_lua){mapping.start, calibrated.calibration};
    }
    fclose(maps);
    size_t size = count * sizeof *found;
    bool sent =
        ftruncate(STDIN_FILENO, 0) == 0 && pwrite(STDIN_FILENO, found, size, 0) == (ssize_t)size;
    return sent ? 0 : SWVI_EXIT_FAILURE;
}
