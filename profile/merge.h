/* Taking several recordings as one profile. */
#ifndef SWV_PROFILE_MERGE_H
#define SWV_PROFILE_MERGE_H

#include "profile/model.h"

/*
 * Returns 0 if two profiles measure the same thing, or else -EINVAL with a message that gives their
 * names and what each measures. `verb` is what cannot be done: "add up" or "compare".
 */
int swvi_check_measures(const swv_profile *const profiles[2], const char *const names[2],
                        const char *verb, swv_profile_error *error);

struct merge;

/* Returns NULL if there is no memory. */
struct merge *swvi_merge_create(void);

/*
 * Copies a profile into the merge. `name` is for messages, and must last as long as the merge.
 * Returns 0, -EINVAL if its unit or clock is not that of the others, -ENOMEM or -EFBIG.
 */
int swvi_merge_add(struct merge *merge, const swv_profile *profile, const char *name,
                   swv_profile_error *error);

/*
 * Gives the sum of the profiles, of which there must be at least one, to the caller. Only
 * swvi_merge_destroy may follow. Returns 0, -ENOMEM or -EFBIG.
 */
int swvi_merge_finish(struct merge *merge, swv_profile **out, swv_profile_error *error);

void swvi_merge_destroy(struct merge *merge);

#endif
