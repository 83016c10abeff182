/*
 * Finding this thread's states: it has one for each interpreter that it has entered. The VM's own
 * calls for this give only one, and some allocate thread-local storage. Signal-safe.
 */
#ifndef SWV_HOSTS_PYTHON_THREADS_H
#define SWV_HOSTS_PYTHON_THREADS_H

#include "hosts/python/reader.h"

/* Interpreters that run one inside another on one thread. */
#define MOST_STATES 4

enum whose {
    STACK_UNKNOWN,
    STACK_OURS, /* in the part of this thread's stack that is in use */
    STACK_OTHER
};

enum whose swvi_python_whose_stack(const struct reader *reader, uintptr_t address);

/* The physical frame, from index `from` outward, that owns a stack address; or -1. */
int swvi_python_frame_holding(const struct reader *reader, uintptr_t address, int from);

/*
 * The state that swvi_python_find_states last found first, or 0 if that is no longer this thread's.
 * This thread may have lent it to another since, which its anchors will show.
 */
uintptr_t swvi_python_last_state(const struct reader *reader);

/*
 * Searches every interpreter's list for the states that run frames on this thread, and returns how
 * many it found. That takes a cache miss or two for each of the process's threads, and several more
 * if states that other threads have made are to be found too.
 */
size_t swvi_python_find_states(const struct reader *reader, bool also_borrowed,
                               uintptr_t states[MOST_STATES]);

bool swvi_python_has_subinterpreters(const struct reader *reader);

#endif
