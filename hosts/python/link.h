/*
 * Checking the link from a new frame to its caller. Signal-safe.
 *
 * A loop sets that link and then makes the frame current, but compilers are free to swap the two
 * stores, and do. A signal in between finds the link of whichever frame last lay at that address,
 * and that often leads to a live frame, though not to the caller.
 */
#ifndef SWV_HOSTS_PYTHON_LINK_H
#define SWV_HOSTS_PYTHON_LINK_H

#include "hosts/python/reader.h"

/* From 3.11, for a state's current frame: false if it has not begun, and its link is in doubt. */
bool swvi_python_is_linked(const struct reader *reader, uintptr_t state, uintptr_t frame);

/*
 * In 3.11 and 3.12, for a loop whose run cannot be followed: whether it is only being entered, so
 * that no frame which has begun is missing from the chain that starts at `outer`. `current` is what
 * its cframe holds.
 */
bool swvi_python_is_entering(const struct reader *reader, uintptr_t state, uintptr_t current,
                             uintptr_t outer);

#endif
