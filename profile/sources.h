/* Which sources of scripts are one file, and how much of each path is shown. */
#ifndef SWV_PROFILE_SOURCES_H
#define SWV_PROFILE_SOURCES_H

#include "profile/names.h"

/* Fills in file_of and short_of. `is_script` is by function. */
void swvi_find_sources(struct names *names, const bool *is_script);

#endif
