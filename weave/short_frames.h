/*
 * Calls through an owner of release 1.0, whose frames end before `definition`. This copy's hosts
 * fill in the later fields, which that owner refuses, and its readers read them. Signal-safe.
 */
#ifndef SWV_WEAVE_SHORT_FRAMES_H
#define SWV_WEAVE_SHORT_FRAMES_H

#include "weave/owner.h"

/* Replaces the calls that take or give frames by ones that translate them. */
void swvi_translate_short_frames(struct swvi_weave_table *owners);

#endif
