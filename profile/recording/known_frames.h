/*
 * The numbers of recent source frames, found without reading their strings. That is sound only for
 * frames whose strings and modules never change or move, as a resolver's do not.
 */
#ifndef SWV_PROFILE_RECORDING_KNOWN_FRAMES_H
#define SWV_PROFILE_RECORDING_KNOWN_FRAMES_H

#include <stackweave/symbols.h>

struct known_frame {
    swv_source_frame frame;
    uint32_t number; /* 0 until the caller sets it */
};

/* Zero it to begin, and free(entries) to end. */
struct known_frames {
    struct known_frame *entries;
};

/* The frame's entry, which takes the place of an older one if it is new. NULL without memory. */
struct known_frame *swvi_known_frame(struct known_frames *known, const swv_source_frame *frame);

#endif
