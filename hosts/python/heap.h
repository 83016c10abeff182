/* What calibration learns about CPython's heap: where a few of its functions are in the file. */
#ifndef SWV_HOSTS_PYTHON_HEAP_H
#define SWV_HOSTS_PYTHON_HEAP_H

#include "hosts/heap.h"

/* Indexes of the facts' words. */
enum {
    HEAP_GET_ALLOCATOR,
    HEAP_SET_ALLOCATOR,
    HEAP_IS_FINALIZING,
    HEAP_MAIN_INTERPRETER
};

#endif
