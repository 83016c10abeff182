/* Calibrating the VMs of a crashed program's libraries: it is in no state to do so itself. */
#include <unistd.h>

#include "cli/calibrator.h"
#include "cli/catch/catch.h"
#include "cli/cli.h"
#include "hosts/parcel.h"
#include "symbols/maps.h"

/* `start` is where the file's first page is mapped. */
static bool send_parcel(const struct swvi_calibration *calibration, uintptr_t start)
{
    uintptr_t first_page = calibration->start & -(uintptr_t)getpagesize();
    struct swvi_parcel parcel = {swvi_calibration_size(calibration), start - first_page};
    return write(STDOUT_FILENO, &parcel, sizeof parcel) == sizeof parcel &&
           write(STDOUT_FILENO, calibration, parcel.size) == (ssize_t)parcel.size;
}

static bool send_vms_in(const struct mapping *mapping)
{
    struct swvi_calibrator calibrator;
    bool sent = swvi_calibrator_start(&calibrator, mapping->path, 0) == 0;
    swvi_calibrator_wait(&calibrator);
    for (size_t i = 0; sent && i < calibrator.count; i++)
        if (calibrator.vms[i].calibration)
            sent = send_parcel(calibrator.vms[i].calibration, mapping->start);
    swvi_calibrator_release(&calibrator);
    return sent;
}

int swvi_catch_find_vms(pid_t pid)
{
    FILE *maps = swvi_maps_open(pid);
    if (!maps)
        return SWVI_EXIT_FAILURE;
    bool sent = true;
    for (struct mapping mapping; sent && swvi_maps_next(maps, &mapping);)
        if (!mapping.offset && !mapping.shared && mapping.path[0] == '/')
            sent = send_vms_in(&mapping);
    fclose(maps);
    return sent ? 0 : SWVI_EXIT_FAILURE;
}
