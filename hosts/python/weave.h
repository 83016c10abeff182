/* Placing this thread's Python frames among its physical ones. Signal-safe. */
#ifndef SWV_HOSTS_PYTHON_WEAVE_H
#define SWV_HOSTS_PYTHON_WEAVE_H

#include "hosts/python/reader.h"

/* Returns as a walk callback does. */
int swvi_python_weave(const struct reader *reader);

#endif
