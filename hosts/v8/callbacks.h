/*
 * A table of positions leaves out an inlined builtin, such as Array.prototype.map, between its
 * caller and its callback. Translations have it, so it is taken from one of those. Signal-safe.
 */
#ifndef SWV_HOSTS_V8_CALLBACKS_H
#define SWV_HOSTS_V8_CALLBACKS_H

#include "hosts/v8/deopt.h"

void swvi_v8_restore_builtins(const struct v8_heap *heap, const struct v8_deopt *deopt,
                              struct v8_nest *nest);

#endif
