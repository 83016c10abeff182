/* Growing an array on the heap. Not signal-safe. */
#ifndef SWV_BASE_ARRAY_H
#define SWV_BASE_ARRAY_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/*
 * Makes room for `count` items. items_pointer is the address of the array's pointer, which may be
 * NULL at first. Returns false, and leaves the array as it was, if there is no memory.
 */
static inline bool swvi_array_reserve(void *items_pointer, size_t *capacity, size_t count,
                                      size_t item_size)
{
    if (count <= *capacity)
        return true;
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    size_t larger = count + count / 2 + 8;
    items = reallocarray(items, larger, item_size);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = larger;
    return true;
}

#endif
