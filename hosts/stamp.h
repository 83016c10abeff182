/* Tells whether a VM's module is still the one that was calibrated: another may take its place. */
#ifndef SWV_HOSTS_STAMP_H
#define SWV_HOSTS_STAMP_H

#include "hosts/backend.h"

/* Plain data: the module's build ID, or else some of its code. */
struct swvi_stamp {
    uint64_t offset;
    uint64_t length; /* 0 for the executable, which never leaves */
    uint8_t bytes[32];
};

void swvi_stamp_take(const struct swvi_image *image, struct swvi_stamp *stamp);

/* For a VM's callbacks. Signal-safe. */
bool swvi_stamp_holds(const struct swvi_stamp *stamp, uintptr_t bias, swv_walk *walk);

#endif
