/* The line of a position in a script. Signal-safe. */
#ifndef SWV_HOSTS_V8_LINES_H
#define SWV_HOSTS_V8_LINES_H

#include "hosts/v8/heap.h"

/* Lines are not counted beyond this many characters. */
#define V8_MOST_COUNTED (64 << 20)

/* The position counts UTF-16 units. Returns 0 if it is negative, or the text cannot be read. */
int32_t swvi_v8_line(const struct v8_heap *heap, uintptr_t script, int32_t position);

/* Whether a position in a function is that of a loop, which is that of its keyword. */
bool swvi_v8_is_at_loop(const struct v8_heap *heap, uintptr_t shared, int32_t position);

#endif
