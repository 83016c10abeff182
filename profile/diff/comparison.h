/* Two profiles in one call tree, in which a function has one place for both. */
#ifndef SWV_PROFILE_DIFF_COMPARISON_H
#define SWV_PROFILE_DIFF_COMPARISON_H

#include "profile/diff/noise.h"
#include "profile/view.h"

struct diff_options {
    const char *names[SIDE_COUNT]; /* of the recordings */
    uint32_t show;                 /* SWV_SHOW_* */
    bool normalize;                /* scales the old profile to the new one's total */
};

struct comparison {
    const swv_profile *profiles[SIDE_COUNT];
    struct diff_options options;
    /*
     * Its names are the new profile's, and those of the functions that only the old one has. Its
     * places and nodes are of both, so it has no node_of.
     */
    struct view view;
    struct costs *node_self, *node_total; /* by node */
    struct costs *self, *total;           /* by place; recursion counts once */
    struct costs whole;                   /* before any scaling */
    double scale;                         /* by which the old amounts were multiplied */
    double common_factor;                 /* see swvi_common_factor */
    struct yardstick yardstick;
};

/*
 * The profiles must measure the same thing, and outlive the comparison. Returns 0, -ENOMEM or
 * -EFBIG. The comparison must be freed either way, and must not be moved.
 */
int swvi_comparison_init(struct comparison *comparison, const swv_profile *old_profile,
                         const swv_profile *new_profile, const struct diff_options *options);
void swvi_comparison_free(struct comparison *comparison);

#endif
