/* The searches through code. Signal-safe. */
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

struct swvi_paths;

/* The paths begin at the frame's pc. *derived is zero, and stays so if they do not tell. */
void swvi_search_return(struct swvi_paths *paths, struct swvi_derived *derived);

/* The same, for paths that begin at the entry of a function. */
void swvi_search_pc(struct swvi_paths *paths, struct swvi_derived *derived);

/* Sets only the basis: BASIS_CERTAIN if the function can return, BASIS_UNREACHABLE if it cannot. */
void swvi_search_exit(struct swvi_paths *paths, struct swvi_derived *derived);

/* From the entry too. Sets cfa.offset to the frame's least size, and cfa_addend to the doubt. */
void swvi_search_frame_size(struct swvi_paths *paths, struct swvi_derived *derived);

#endif
