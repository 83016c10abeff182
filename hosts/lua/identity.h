/*
 * What both VMs share in telling one Lua function from another. Signal-safe.
 *
 * A frame's `definition` is a digest of its function's lines, code and constants, and of whatever
 * part of the chunk's name the frame's source does not show. With the source, it is the key under
 * which anything about a function may be kept.
 *
 * A function is "placed" if it spans several lines of a file, or is the file's main chunk. No other
 * in the file has its lines and code, so its digest is spared the functions nested in it and, in
 * PUC Lua, the names of its locals.
 *
 * No digest is kept from one capture to the next. A collected function's successor often has the
 * same address, size and pointers, and may differ in one letter of one string. A VM keeps no count
 * that would show this, so to check a kept digest would cost as much as to make it again.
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

/* The digests of some prototypes and chunk names, by address. Nothing is freed during a capture. */
struct swvi_digests {
    struct swvi_known_digest {
        uintptr_t object;
        uint64_t digest;
    } prototypes[4], chunk;
};

static inline struct swvi_known_digest *swvi_known_prototype(struct swvi_digests *digests,
                                                             uintptr_t prototype)
{
    return &digests->prototypes[swvi_hash(0, prototype) % ARRAY_LENGTH(digests->prototypes)];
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

/*
 * Adds the chunk's name, which is the `length` bytes at `name`. A path that the frame shows whole
 * is left out, so that a file is the same file however its path was spelt.
 */
void swvi_identity_add_chunk(struct swvi_digest *digest, struct swvi_digests *known,
                             const swv_vm_frame *frame, uintptr_t name, size_t length);

/* Sets the frame's definition and instance. A main chunk has no name, and so needs no instance. */
static inline void swvi_identity_give(swv_vm_frame *frame, uint64_t definition, uintptr_t prototype,
                                      bool is_main)
{
    frame->definition = definition;
    frame->instance = is_main ? 0 : (uint32_t)swvi_hash(0, prototype) | 1;
}

#endif
