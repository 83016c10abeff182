/* Calibrating a file in another process, as the command does for a VM that is loaded late. */
#ifndef SWV_TESTS_HOSTS_CALIBRATED_H
#define SWV_TESTS_HOSTS_CALIBRATED_H

#include "cli/calibrator.h"
#include "tests/support/test.h"

/* Release the result with swvi_calibrator_release. */
static inline struct swvi_calibrator examined(const char *path)
{
    struct swvi_calibrator calibrator;
    assert_int_equal(swvi_calibrator_start(&calibrator, path, 0), 0);
    swvi_calibrator_wait(&calibrator);
    return calibrator;
}

static inline int adopt(const struct swvi_calibration *calibration, uintptr_t bias)
{
    return swvi_adopt(calibration, swvi_calibration_size(calibration), bias);
}

#endif
