/* Reading the frames in a translation, as V8 does for Error.stack. Signal-safe. */
#ifndef SWV_HOSTS_V8_TRANSLATION_H
#define SWV_HOSTS_V8_TRANSLATION_H

#include "hosts/v8/deopt.h"

/*
 * The nest at an exit, with offsets in bytecode in place of its positions. It includes builtins
 * that were inlined, such as Array.prototype.map.
 */
bool swvi_v8_read_translation(const struct v8_heap *heap, const struct v8_deopt *deopt,
                              int32_t exit, struct v8_nest *nest);

/* Turns those offsets into positions. */
void swvi_v8_find_positions(const struct v8_heap *heap, struct v8_nest *nest);

#endif
