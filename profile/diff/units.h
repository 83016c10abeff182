/* Deciding which scripts, source files and modules of two recordings are the same one. */
#ifndef SWV_PROFILE_DIFF_UNITS_H
#define SWV_PROFILE_DIFF_UNITS_H

#include "profile/diff/entries.h"
#include "profile/diff/pairing.h"

/* Initialises `units`, which the caller frees even after an error. */
void swvi_pair_units(struct pairing *units, const struct entries sides[SIDE_COUNT], int *error);

#endif
