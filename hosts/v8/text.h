/* Reading V8's strings, in all of their forms. Signal-safe. */
#ifndef SWV_HOSTS_V8_TEXT_H
#define SWV_HOSTS_V8_TEXT_H

#include "hosts/v8/heap.h"

/* Characters that lie side by side in memory. */
struct v8_run {
    uintptr_t address;
    uint32_t length; /* in characters */
    uint32_t width;  /* of each: 1 for Latin-1, 2 for UTF-16 */
};

/*
 * The run that begins at character `from` of the string that a word refers to. It is all of the
 * rest unless the string is a concatenation, and empty at the end. Returns false if the word is no
 * string that can be read, or `from` is past its end.
 */
bool swvi_v8_run(const struct v8_heap *heap, uintptr_t string, uint32_t from, struct v8_run *run);

/*
 * Writes as many whole characters as fit, in UTF-8 and with a NUL after them. Returns their bytes,
 * or -1 as above. `size` is not 0.
 */
int swvi_v8_text_from(const struct v8_heap *heap, uintptr_t string, uint32_t from, char *to,
                      size_t size);

static inline int swvi_v8_text(const struct v8_heap *heap, uintptr_t string, char *to, size_t size)
{
    return swvi_v8_text_from(heap, string, 0, to, size);
}

#endif
