/* Deciding which of a recording's function records are one function. */
#ifndef SWV_PROFILE_ROUTINES_H
#define SWV_PROFILE_ROUTINES_H

#include "profile/names.h"

/* Fills names->routines, all but their titles, and routine_of. is_script is by function. */
void swvi_find_routines(struct names *names, const bool *is_script);

/*
 * Without a digest, all that shows which function a hinted name belongs to is its position. A name
 * that was read from the definition stays part of the identity, as the script may have changed.
 */
static inline bool goes_by_position(const struct function *function)
{
    uint32_t flags = function->flags & (SWV_FRAME_NAME_HINT | SWV_FRAME_NAME_DEFINED);
    return flags == SWV_FRAME_NAME_HINT && !function->definition;
}

#endif
