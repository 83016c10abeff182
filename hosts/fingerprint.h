/* Tells whether a VM's module is still the one that was calibrated: another may take its place. */
#ifndef SWV_HOSTS_FINGERPRINT_H
#define SWV_HOSTS_FINGERPRINT_H

#include "hosts/backend.h"

/* Plain data: the module's build ID, or else some of its code. */
struct swvi_fingerprint {
    uint64_t offset;
    uint64_t length; /* 0 for the executable, which never leaves */
    uint8_t bytes[32];
};

void swvi_fingerprint_take(const struct swvi_image *image, struct swvi_fingerprint *fingerprint);

/* For a VM's callbacks. Signal-safe. */
bool swvi_fingerprint_holds(const struct swvi_fingerprint *fingerprint, uintptr_t bias,
                            swv_walk *walk);

#endif
