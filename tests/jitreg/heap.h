/* Counts the registry's allocations and makes them fail. It needs the linker's --wrap. */
#ifndef SWV_TESTS_JITREG_HEAP_H
#define SWV_TESTS_JITREG_HEAP_H

#include <stdatomic.h>

extern _Atomic long heap_blocks;

/* This many allocations succeed and all later ones fail; if negative, none fails. */
extern _Atomic long heap_allowance;

#endif
