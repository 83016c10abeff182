/* What a function's SharedFunctionInfo says of its definition. Signal-safe. */
#ifndef SWV_HOSTS_V8_FUNCTION_H
#define SWV_HOSTS_V8_FUNCTION_H

#include "hosts/v8/heap.h"

/*
 * Its own name, or else the one that V8 inferred, as swvi_v8_text writes it; 0 if it has neither.
 * This serves for builtins and API functions too.
 */
int swvi_v8_function_name(const struct v8_heap *heap, uintptr_t shared, char *to, size_t size);

#endif
