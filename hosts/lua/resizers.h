/*
 * A "resizer" is a function of the VM that moves a thread's stack or its call records to a new
 * block. While one runs, the thread may point to a block that is already free, and another thread
 * could unmap that block between our check of its page and our load. So the kernel copies such
 * memory for us. At any other time the thread's blocks are live, and the check is enough.
 */
#ifndef SWV_HOSTS_LUA_RESIZERS_H
#define SWV_HOSTS_LUA_RESIZERS_H

#include "hosts/host.h"

#define SWVI_MAX_RESIZERS 8

/* Addresses are those of the VM's file. Unused entries come last, and have a length of 0. */
struct swvi_resizers {
    struct swvi_resizer {
        uint32_t start, length;
    } functions[SWVI_MAX_RESIZERS];
};

/*
 * Adds the resizer that is running. A private state's allocator must call this directly, when it is
 * asked to move or free such a block.
 */
void swvi_resizers_learn(const struct swvi_binary *binary, struct swvi_resizers *resizers);

/*
 * The kernel's copy of part of such a block, kept for later reads: a system call for each read
 * would make captures very slow.
 */
struct swvi_window {
    uintptr_t at; /* 0 if it holds nothing */
    uint8_t bytes[128];
};

/* As swv_walk_read_wild. Signal-safe. */
bool swvi_window_read(struct swvi_window *window, swv_walk *walk, void *to, uintptr_t from,
                      size_t length);

/*
 * Reads a byte at an address that is now known to be live. The walk then remembers that the page is
 * readable, so later wild reads of that page need no system call.
 */
static inline void swvi_note_live(swv_walk *walk, uintptr_t address)
{
    uint8_t byte;
    swv_walk_read(walk, &byte, address, sizeof byte);
}

#endif
