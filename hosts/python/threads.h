/*
 * Finding this thread's states: it has one for each interpreter that it has entered. The VM's own
 * calls for this give only one, and some allocate thread-local storage. Signal-safe.
 */
#ifndef SWV_HOSTS_PYTHON_THREADS_H
#define SWV_HOSTS_PYTHON_THREADS_H

#include "hosts/python/reader.h"

/* Interpreters that run one inside another on one thread. */
#define MOST_STATES 4

/* The state that swvi_python_find_states last found first, if it is still this thread's; or 0. */
uintptr_t swvi_python_last_state(const struct reader *reader);

/*
 * Searches every interpreter's list, which takes a cache miss or two for each of the process's
 * threads. States that run no frame may be left out. Returns how many it found.
 */
size_t swvi_python_find_states(const struct reader *reader, uintptr_t states[MOST_STATES]);

bool swvi_python_has_subinterpreters(const struct reader *reader);

#endif
