/* Giving each routine a title that no other has. */
#ifndef SWV_PROFILE_TITLES_H
#define SWV_PROFILE_TITLES_H

#include "profile/names.h"

void swvi_give_titles(struct names *names);

#endif
