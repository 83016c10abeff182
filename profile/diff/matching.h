/* Deciding which function of a new recording is which of an old one. */
#ifndef SWV_PROFILE_DIFF_MATCHING_H
#define SWV_PROFILE_DIFF_MATCHING_H

#include "profile/diff/entries.h"
#include "profile/diff/pairing.h"

struct matching {
    struct entries sides[SIDE_COUNT];
    struct pairing units, entries;
};

/* Errors go to the new view. The matching must be freed either way, and before the views. */
void swvi_matching_init(struct matching *matching, struct view *const views[SIDE_COUNT]);
void swvi_matching_free(struct matching *matching);

/*
 * Whether an entry goes by an address that means nothing in the other recording: it is generated
 * code, or its module may have been rebuilt. Such an entry has no partner.
 */
bool swvi_is_adrift(const struct matching *matching, enum side side, const struct entry *entry);

#endif
