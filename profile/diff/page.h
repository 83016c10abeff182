/* A comparison as a flame graph. */
#ifndef SWV_PROFILE_DIFF_PAGE_H
#define SWV_PROFILE_DIFF_PAGE_H

#include "profile/diff/comparison.h"
#include "profile/export/sink.h"

/* Returns 0, -ENOMEM or -EFBIG. The sink keeps its own error. */
int swvi_diff_write_page(struct comparison *comparison, struct sink *sink);

#endif
