/*
 * The VM's functions that move a thread's stack or its call records. While one of them runs, the
 * thread may point to a block that is already free, and that another thread can unmap between a
 * probe and a read. At any other time what it points to is live, and a probe is enough.
 */
#ifndef SWV_HOSTS_LUA_RESIZERS_H
#define SWV_HOSTS_LUA_RESIZERS_H

#include "hosts/host.h"

#define SWVI_MAX_RESIZERS 8

/* Plain data: addresses are unbiased. The unused ones, which come last, have no length. */
struct swvi_resizers {
    struct swvi_resizer {
        uint32_t start, length;
    } functions[SWVI_MAX_RESIZERS];
};

/* To be called directly by a private state's allocator, when it is asked to move or free such a
 * block. */
void swvi_resizers_learn(const struct swvi_binary *binary, struct swvi_resizers *resizers);

/* Whether one of them has a frame in the walk. Signal-safe. */
bool swvi_resizers_running(const struct swvi_resizers *resizers, uintptr_t bias, swv_walk *walk);

/* The kernel's copy of a part of such a block. With a copy for each read, captures would crawl. */
struct swvi_window {
    uintptr_t at; /* 0 if it holds nothing */
    uint8_t bytes[256];
};

/* As swv_walk_read_wild. Signal-safe. */
bool swvi_window_read(struct swvi_window *window, swv_walk *walk, void *to, uintptr_t from,
                      size_t length);

/* Has a page that is now known to be live probed, so that wild reads of it cost nothing more. */
static inline void swvi_note_live(swv_walk *walk, uintptr_t address)
{
    uint8_t byte;
    swv_walk_read(walk, &byte, address, sizeof byte);
}

#endif
