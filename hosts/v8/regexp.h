#ifndef SWV_HOSTS_V8_REGEXP_H
#define SWV_HOSTS_V8_REGEXP_H

#include "hosts/v8/place.h"

/*
 * Names the frame at fp, of a compiled regular expression, as "RegExp /a+b/". Returns as
 * swv_walk_set_name does. Signal-safe.
 */
int swvi_v8_emit_regexp(const struct v8_scene *scene, int index, uintptr_t fp);

#endif
