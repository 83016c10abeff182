/*
 * What both VMs share in telling one Lua function from another. Signal-safe.
 *
 * A frame's `definition` is a digest of its function's lines, code and constants, and of whatever
 * part of the chunk's name the frame's source does not show. With the source, it is the key under
 * which anything about a function may be kept.
 *
 * A function is "placed" if it spans several lines of a file, or is the file's main chunk. No other
 * in the file has its lines and code, so its digest is spared the functions nested in it and the
 * names of its locals.
 *
 * A collected function's successor often has the same address, size and pointers, and may differ in
 * one letter of one string. So a digest is recalled only while all that it was made of is
 * unchanged.
 */
#ifndef SWV_HOSTS_LUA_IDENTITY_H
#define SWV_HOSTS_LUA_IDENTITY_H

#include <stackweave/vm.h>

#include "base/digest.h"

/* Once a digest has done this much work, it takes in no more constants or nested functions. */
#define SWVI_IDENTITY_WORK 49152

static inline bool swvi_identity_goes_on(const struct swvi_digest *digest)
{
    return !digest->failed && digest->work < SWVI_IDENTITY_WORK;
}

/* Prototypes that a digest has met, in order. Those that do not fit are left out of it. */
struct swvi_nested {
    uintptr_t prototypes[16];
    unsigned taken, added;
};

static inline void swvi_nested_add(struct swvi_nested *nested, uintptr_t prototype)
{
    if (nested->added - nested->taken < ARRAY_LENGTH(nested->prototypes))
        nested->prototypes[nested->added++ % ARRAY_LENGTH(nested->prototypes)] = prototype;
}

/* 0 after the last. */
static inline uintptr_t swvi_nested_take(struct swvi_nested *nested)
{
    return nested->taken == nested->added
               ? 0
               : nested->prototypes[nested->taken++ % ARRAY_LENGTH(nested->prototypes)];
}

/* Sets the frame's definition and instance. A main chunk has no name, and so needs no instance. */
static inline void swvi_identity_give(swv_vm_frame *frame, uint64_t definition, uintptr_t prototype,
                                      bool is_main)
{
    frame->definition = definition;
    frame->instance = is_main ? 0 : (uint32_t)swvi_hash(0, prototype) | 1;
}

#endif
