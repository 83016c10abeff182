/*
 * Looking for VMs in a file, in a child made for the purpose. The file may be damaged, and to
 * calibrate a VM may mean running its code, so the child may crash or hang.
 */
#ifndef SWV_CLI_CALIBRATOR_H
#define SWV_CLI_CALIBRATOR_H

#include <sys/types.h>

#include "hosts/calibration.h"

/* One VM in the file. */
struct swvi_calibrated {
    struct swvi_finding finding;          /* its result is -ESRCH if the process ended too soon */
    struct swvi_calibration *calibration; /* NULL unless the result is 0 */
};

struct swvi_calibrator {
    pid_t child; /* 0 once it has been waited for: then the results are in */
    int answers; /* a file in memory, which the child writes */
    uint64_t deadline_ns;
    size_t count;
    struct swvi_calibrated vms[4];
};

/*
 * Starts the child, and does not wait. It runs the file's code with no more rights than the process
 * `owner` has, or with ours if that is 0. Returns 0 or a negative errno value.
 */
int swvi_calibrator_start(struct swvi_calibrator *calibrator, const char *path, pid_t owner);

/* The same, but it goes on to read the file's constants for a VM that no symbol names. */
int swvi_calibrator_start_thorough(struct swvi_calibrator *calibrator, const char *path,
                                   pid_t owner);

/*
 * Whether the file holds a VM that is calibrated, or may yet be. This waits until the child has
 * looked at the file's symbols, which is the first thing that it does.
 */
bool swvi_calibrator_finds_vm(struct swvi_calibrator *calibrator);

/* For a caller that has itself waited for the child: reads the results. */
void swvi_calibrator_collect(struct swvi_calibrator *calibrator);

/* Waits for the child within its time limit, and reads the results. */
void swvi_calibrator_wait(struct swvi_calibrator *calibrator);

/* The same if the child has ended. Otherwise it only kills a child that is past its limit. */
void swvi_calibrator_poll(struct swvi_calibrator *calibrator);

/* Frees the results. */
void swvi_calibrator_release(struct swvi_calibrator *calibrator);

#endif
