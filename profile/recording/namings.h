/*
 * A recording's Naming records, which say what a frame stood for at each time. They come after the
 * samples that they speak of, so they are collected, and applied once the whole file has been read.
 */
#ifndef SWV_PROFILE_RECORDING_NAMINGS_H
#define SWV_PROFILE_RECORDING_NAMINGS_H

#include "profile/model.h"

/* From the end of the stretch before, the frame stood for `frame`; 0 for nothing but itself. */
struct stretch {
    uint64_t until_ns;
    uint32_t frame, unused;
};

struct namings {
    struct rows stretches;
    struct rows timelines; /* by frame */
};

/* Errors are handled as in rows.h. */
void swvi_namings_init(struct namings *namings, int *error);
void swvi_namings_free(struct namings *namings);

/* Begins a frame's timeline, in the place of any that it had. Stretches are then added to it. */
void swvi_namings_begin(struct namings *namings, uint32_t frame, uint64_t from_ns);
void swvi_namings_extend(struct namings *namings, uint32_t frame, uint64_t length_ns,
                         uint32_t named);

/*
 * Gives each sample the stack that it has with its frames replaced. The samples must be in order of
 * time. Returns the profile's error.
 */
int swvi_namings_apply(const struct namings *namings, swv_profile *profile);

#endif
