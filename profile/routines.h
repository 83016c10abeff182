/* Deciding which of a recording's function records are one function. */
#ifndef SWV_PROFILE_ROUTINES_H
#define SWV_PROFILE_ROUTINES_H

#include "profile/names.h"

/* Fills names->routines, all but their titles, and routine_of. is_script is by function. */
void swvi_find_routines(struct names *names, const bool *is_script);

#endif
