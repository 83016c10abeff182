/* What a capture may read unchecked when its options have a `readable` callback. Signal-safe. */
#ifndef SWV_WEAVE_VOUCHED_H
#define SWV_WEAVE_VOUCHED_H

#include "base/memory.h"

struct swvi_vouched {
    swv_readable_fn *readable; /* the host's, with its `user` */
    void *user;
    uintptr_t stack_top;        /* an address in the capture's own frame */
    struct swvi_memory *memory; /* whose promised span is kept up */
};

/*
 * A swv_readable_fn, whose `user` is the struct above. To what the host vouches for it adds what
 * the host could not know that VMs' callbacks read: their own variables, and constants.
 */
bool swvi_is_vouched(uintptr_t from, size_t length, void *user);

#endif
