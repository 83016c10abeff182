/*
 * The VM's functions that move a thread's stack or its call records. While one of them runs, the
 * thread may point to a block that is already free, and that another thread can unmap between a
 * probe and a read. At any other time what it points to is live, and a probe is enough.
 */
#ifndef SWV_HOSTS_MOVERS_H
#define SWV_HOSTS_MOVERS_H

#include "hosts/backend.h"

#define SWVI_MAX_MOVERS 8

/* Plain data: addresses are unbiased. The unused ones, which come last, have no length. */
struct swvi_movers {
    struct swvi_mover {
        uint32_t start, length;
    } functions[SWVI_MAX_MOVERS];
};

/* To be called directly by a private state's allocator, when it is asked to move such a block. */
void swvi_movers_learn(const struct swvi_image *image, struct swvi_movers *movers);

/* Whether one of them has a frame in the walk. Signal-safe. */
bool swvi_movers_running(const struct swvi_movers *movers, uintptr_t bias, swv_walk *walk);

#endif
