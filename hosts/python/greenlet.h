/* Greenlets, which take turns on one thread's stack. Signal-safe. */
#ifndef SWV_HOSTS_PYTHON_GREENLET_H
#define SWV_HOSTS_PYTHON_GREENLET_H

#include "hosts/python/reader.h"

/*
 * Ends the stack at the running greenlet's base, if it has one. Returns false if greenlets may be
 * changing places, when the thread's state and its stack need not belong together.
 */
bool swvi_python_end_at_greenlet(const struct reader *reader);

#endif
