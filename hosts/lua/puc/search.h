/*
 * Finds the running Lua threads on the part of the native stack that the walk did not reach.
 * Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_PUC_SEARCH_H
#define SWV_HOSTS_LUA_PUC_SEARCH_H

#include "hosts/lua/puc/objects.h"

/* The addresses that are still to be searched. Zero it to begin. */
struct search {
    uintptr_t at, end;
};

/* Finds the next thread that has a protected call there, going outward. */
bool swvi_puc_search(const struct reader *reader, struct search *search, struct thread *thread);

#endif
