/*
 * Choosing one name for a script function whose frames have several. A hinted name is what one
 * caller calls the function, so it varies from frame to frame, and some frames have none.
 */
#ifndef SWV_PROFILE_HINTS_H
#define SWV_PROFILE_HINTS_H

#include "profile/names.h"

/*
 * Returns, for each function, the string that it goes by; the caller frees the array. That is the
 * function's own name unless it has a hint and a digest.
 */
uint32_t *swvi_choose_names(struct names *names);

#endif
