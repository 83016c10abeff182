/*
 * An inlined copy of a native function is named by debug information, and the function itself by
 * its symbol. The two may differ, as __libc_malloc and malloc do.
 */
#ifndef SWV_PROFILE_ALIASES_H
#define SWV_PROFILE_ALIASES_H

#include "profile/names.h"

/* `chosen` has a string for each function. Inlined copies get that of their function. */
void swvi_resolve_aliases(struct names *names, uint32_t *chosen);

#endif
