/* Finding the function that collects garbage, in a build that may have no symbol for it. */
#ifndef SWV_HOSTS_PYTHON_COLLECTOR_H
#define SWV_HOSTS_PYTHON_COLLECTOR_H

#include "hosts/binary.h"
#include "hosts/python/build.h"

/* Sets the build's `collectors`, or leaves them zero. */
void swvi_python_find_collector(const struct swvi_binary *binary, struct python_build *build);

#endif
