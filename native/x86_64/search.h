/* The search for a way from a pc to its function's return. Signal-safe. */
#ifndef SWV_NATIVE_X86_64_SEARCH_H
#define SWV_NATIVE_X86_64_SEARCH_H

#include "native/derive.h"

#define MAX_STRETCHES 16

/* The code that a search read. Its answer holds for as long as these bytes stay the same. */
struct swvi_footprint {
    struct swvi_stretch {
        uint64_t start : 48, length : 16;
    } stretches[MAX_STRETCHES];
    uint32_t count;
    uint32_t is_partial; /* there was no room for all of it */
};

/*
 * Sets derived->basis to BASIS_NONE if there is no way. Returns false if it could not search,
 * because all of the work memory is in use.
 */
bool swvi_search_return(struct swvi_cursor *cursor, uint32_t conventions,
                        struct swvi_derived *derived, struct swvi_footprint *footprint);

#endif
